# Checks four times an hour that every node can be drained, and exports the findings as metrics.
# The leader then holds all the cluster's pods in memory, so a large cluster needs a higher limit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --check-every=15m}
