apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-sweep
  labels:
    app.kubernetes.io/name: bailiff
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # To mark a pod as failed first, so that its Job counts it.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-sweep
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-sweep}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
