apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-webhook
  labels:
    app.kubernetes.io/name: bailiff
rules:
  # For a pod that is newer than the watch, or is about to hold a claim.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Whether the user whom a review names may evict its pod.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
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
---
# The ledger of claims. The right to create it comes with the leader's Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-claims
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bailiff-claims]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-claims
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-claims}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
