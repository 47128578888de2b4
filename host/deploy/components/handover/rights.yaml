apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-handover
  labels:
    app.kubernetes.io/name: bailiff
rules:
  # To release a pod and to give it back. Where OwnerReferencesPermissionEnforcement is on, add delete.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get, list, watch]
  # What decides whether a replacement can run beside the pod.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas, services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-handover
  labels:
    app.kubernetes.io/name: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-handover}
subjects:
  - {kind: ServiceAccount, name: bailiff, namespace: bailiff}
