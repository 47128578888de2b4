# Lets a policy such as `surge`, once the configuration names it, scale a workload up for a drain.
# Bailiff's token can then change any Deployment or StatefulSet, and so run any image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow=scale}
