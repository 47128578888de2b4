# Has ../webhook, which must be listed before this, answer only a caller with a client certificate for
# `kube-apiserver`, from an authority in `ca.crt` of the ConfigMap `bailiff-client-ca`. The API server presents
# one only once it has been configured to: see docs/webhook.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --client-ca=/etc/bailiff/client-ca/ca.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --client-name=kube-apiserver}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: client-ca, mountPath: /etc/bailiff/client-ca, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: client-ca, configMap: {name: bailiff-client-ca}}
  # A caller that has been verified is believed.
  - target: {kind: ClusterRole, name: bailiff-webhook}
    patch: |
      - {op: test, path: /rules/1/resources/0, value: subjectaccessreviews}
      - {op: remove, path: /rules/1}
