apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-webhook
  labels:
    app.kubernetes.io/name: bailiff
rules:
  # For a pod that is newer than the watch.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # What policies look up, so that no review waits for a read. A kind is watched only once one asks for it.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-webhook
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-webhook}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
