apiVersion: v1
kind: ServiceAccount
metadata:
  name: bailiff
  namespace: bailiff
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Those about a node live in `default`, and those about a held pod in its own namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Pods' owners and namespaces, which policies look up.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, replicationcontrollers]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-lease
  namespace: bailiff
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bailiff]
    verbs: [get, patch]
  # RBAC cannot limit a create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-lease
  namespace: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-lease}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
