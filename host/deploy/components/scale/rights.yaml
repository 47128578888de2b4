apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-scale
  labels:
    app.kubernetes.io/name: bailiff
rules:
  # Not the scale subresource: one patch sets the size and the mark by which it is undone.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch, patch]
  # To have the extra replica, and no other, deleted when the size goes back.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # What decides whether one more replica is safe.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-scale
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-scale}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
