# The least rights for `bailiff drain` with the standard policy, one ClusterRole for each mode, one to add for
# `--handover` and for any command that meets a released pod, two for `roll`, and one for `plan`, `check` and `why`.
#
#     kubectl apply -f docs/roles.yaml
#     kubectl create clusterrolebinding drainers --clusterrole=bailiff-drain-watch --group=drainers
#
# Each drain role also covers `cordon` and `uncordon`. Some flags need more:
#
#     --disable-eviction                       delete on pods
#     --deadline with --allow bypass-budget    delete on pods, patch on pods/status
#     --fail-on                                the role bailiff-plan
#     --wait-ready                             get, list and watch on the pods' controllers, such as deployments (apps)
#     --wait-for-detach                        list and watch on volumeattachments (storage.k8s.io),
#                                              get on persistentvolumeclaims
#
# So may an added policy that asks to see more. A `namespaceSelector`, or a CEL rule that uses `namespaceObject`, needs
# get on namespaces, and list and watch as well to do without polling.

# What `kubectl drain` needs. Bailiff polls every second, leaves budgets to the server and records no Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-drain-poll
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch] # list is only for -l
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list] # get is only for kubectl
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
---
# The default, `--via api`. Bailiff reacts at once, and finds budgets that block before it cordons.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-drain-watch
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Pods' owners, for warnings and reasons. One that may not be read does not stop a drain.
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# `--via direct`. Bailiff keeps the budgets itself, so whoever holds this role could also break them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-drain-direct
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets/status]
    verbs: [patch]
  # To refuse pods whose eviction admission would have judged. Not needed with --allow bypass-admission.
  # A kind that the server lacks must be listed too: without the right, the answer is 403 and not 404.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Pods' owners, as above.
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# `--handover`, beside bailiff-drain-watch or bailiff-drain-direct. Whoever holds it can change any pod's labels and images.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-handover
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
# `roll` and its `--abort`, with `--via api`. What `--run` and `--check` need is up to those commands.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-roll
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The controllers of the pods that a node displaces. Add any custom kind that owns pods.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# `--run-pod`, beside bailiff-roll. Whoever holds it can run anything on any node, so bind it in the pod's namespace only:
#
#     kubectl -n kube-system create rolebinding rollers --clusterrole=bailiff-roll-pods --group=rollers
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-roll-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
# `plan`, `check`, `why`, `snapshot`, `roll --dry-run` and `serve --check-every`.
# Only nodes and pods are essential: a plan counts what else it cannot read as unknown.
# Add `list` on any custom kind that owns pods, or that a policy reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-plan
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list]
  # For `snapshot`, and for a plan with `--handover`.
  - apiGroups: [""]
    resources: [resourcequotas, services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  # The configuration of Bailiff's webhook, and a sign of cluster-autoscaler even when it runs outside the cluster.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bailiff, cluster-autoscaler-status]
    verbs: [get]
