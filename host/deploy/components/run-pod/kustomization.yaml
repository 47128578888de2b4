# Runs pod.yaml on each node once it is drained, which reboots it, and then puts the node back in service.
# Bailiff's token can then run a privileged pod, and so be root, on any node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - namespace.yaml
  - rights.yaml
configMapGenerator:
  # The template is read at the start, so a change has to restart the pods. The hash in the name does that.
  - name: bailiff-action
    namespace: bailiff
    files: [pod.yaml]
    options:
      labels:
        app.kubernetes.io/name: bailiff
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --run-pod=/etc/bailiff/action/pod.yaml}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --until=rebooted}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: action, mountPath: /etc/bailiff/action, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: action, configMap: {name: bailiff-action}}
