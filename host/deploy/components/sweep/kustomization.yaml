# Clears leftover pods away. Bailiff's token can then delete any pod.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --sweep}
