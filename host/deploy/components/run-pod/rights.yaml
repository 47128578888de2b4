apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-run-pod
  namespace: bailiff-actions
  labels:
    app.kubernetes.io/name: bailiff
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-run-pod
  namespace: bailiff-actions
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-run-pod}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
