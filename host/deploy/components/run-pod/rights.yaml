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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-run-pod
  labels:
    app.kubernetes.io/name: bailiff
rules:
  # The size of a workload that a drain has displaced, while its pods are waited for.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-run-pod
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-run-pod}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
