# Starts the replacement of a Deployment's pod before the pod goes.
# Bailiff's token can then change any pod's labels and images.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --handover}
