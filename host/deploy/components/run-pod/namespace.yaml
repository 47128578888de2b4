# Apart from Bailiff's own, which stays restricted. Keep nothing else here, since an action could mount it.
apiVersion: v1
kind: Namespace
metadata:
  name: bailiff-actions
  labels:
    app.kubernetes.io/name: bailiff
    pod-security.kubernetes.io/enforce: privileged
