# Drains on request. Each folder of ../components adds one thing, with the rights that it needs.
#
# Objects name their own namespaces, and the components refer to those names. Do not set `namespace` over them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rights.yaml
  - deployment.yaml
labels:
  - pairs:
      app.kubernetes.io/name: bailiff
configMapGenerator:
  - name: bailiff
    namespace: bailiff
    files: [bailiff.yaml]
    options:
      # A new name would restart the pods, which take a new configuration while they run.
      disableNameSuffixHash: true
