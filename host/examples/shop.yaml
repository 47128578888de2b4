# A small shop, cut down to the fields that a plan reads.
#
#     bailiff plan node-1 --ignore-daemonsets -f shop.yaml    # finishes
#     bailiff plan node-2 --ignore-daemonsets -f shop.yaml    # sticks
#
# The first object tells `plan` that what is not in this file does not exist.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: bailiff-snapshot}
data: {version: "1", takenAt: "2026-01-14T12:00:00Z"}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: kube-system, labels: {kubernetes.io/metadata.name: kube-system}}
---
# node-2 is alone in its zone.
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status:
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:01:00Z"}]
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-b}}
status:
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:02:00Z"}]
---
apiVersion: v1
kind: Node
metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: zone-a}}
status:
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:03:00Z"}]
---
# Three of web's pods are on node-1, and its budget lets them go one at a time.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web, generation: 1}
spec: {replicas: 4, selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, replicas: 4, readyReplicas: 4}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: shop
  name: web-6d8f7c9b54
  generation: 1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
spec: {replicas: 4, selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, replicas: 4, readyReplicas: 4}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d8f7c9b54-4xk2p
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d8f7c9b54, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "shop/web:4.2", resources: {requests: {cpu: 500m, memory: 512Mi}}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-13T15:20:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-13T15:20:26Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d8f7c9b54-9tq7m
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d8f7c9b54, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "shop/web:4.2", resources: {requests: {cpu: 500m, memory: 512Mi}}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-13T15:20:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-13T15:20:28Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d8f7c9b54-hw5zc
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d8f7c9b54, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "shop/web:4.2", resources: {requests: {cpu: 500m, memory: 512Mi}}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-13T15:20:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-13T15:20:31Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d8f7c9b54-r8bnd
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d8f7c9b54, controller: true}]
spec:
  nodeName: node-2
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "shop/web:4.2", resources: {requests: {cpu: 500m, memory: 512Mi}}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-13T15:20:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-13T15:20:27Z"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: shop, name: web, generation: 1}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, expectedPods: 4, currentHealthy: 4, desiredHealthy: 3, disruptionsAllowed: 1}
---
# One replica and no budget: mailer is down while it moves.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: mailer, generation: 1}
spec: {replicas: 1, selector: {matchLabels: {app: mailer}}}
status: {observedGeneration: 1, replicas: 1, readyReplicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: shop
  name: mailer-58c4b7f6d9
  generation: 1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: mailer, controller: true}]
spec: {replicas: 1, selector: {matchLabels: {app: mailer, pod-template-hash: 58c4b7f6d9}}}
status: {observedGeneration: 1, replicas: 1, readyReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: mailer-58c4b7f6d9-m2vjs
  labels: {app: mailer, pod-template-hash: 58c4b7f6d9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mailer-58c4b7f6d9, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 10
  containers: [{name: main, image: "shop/mailer:1.9", resources: {requests: {cpu: 100m, memory: 128Mi}}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-09T10:05:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-09T10:05:12Z"}
---
# Each of db's volumes is tied to a zone. db-0 can move from node-1 to node-3. The two on node-2 have nowhere
# to go, so the first to leave stays Pending, and the budget keeps the second for ever.
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db, generation: 1}
spec: {replicas: 3, podManagementPolicy: OrderedReady, selector: {matchLabels: {app: db}}}
status: {observedGeneration: 1, replicas: 3, readyReplicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: db-0
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 60
  containers: [{name: main, image: "postgres:17", resources: {requests: {cpu: "1", memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-06T09:30:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-06T09:30:36Z"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data-db-0}
spec: {accessModes: [ReadWriteOnce], volumeName: pvc-3f9a1c07}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-3f9a1c07}
spec:
  claimRef: {namespace: shop, name: data-db-0}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}]
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: db-1
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: node-2
  terminationGracePeriodSeconds: 60
  containers: [{name: main, image: "postgres:17", resources: {requests: {cpu: "1", memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-1}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-06T09:31:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-06T09:31:40Z"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data-db-1}
spec: {accessModes: [ReadWriteOnce], volumeName: pvc-b82e64d5}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-b82e64d5}
spec:
  claimRef: {namespace: shop, name: data-db-1}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]}]
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: db-2
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: node-2
  terminationGracePeriodSeconds: 60
  containers: [{name: main, image: "postgres:17", resources: {requests: {cpu: "1", memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-2}}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-06T09:32:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-06T09:32:38Z"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data-db-2}
spec: {accessModes: [ReadWriteOnce], volumeName: pvc-71c0d9ae}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-71c0d9ae}
spec:
  claimRef: {namespace: shop, name: data-db-2}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]}]
status: {phase: Bound}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: shop, name: db, generation: 1}
spec: {minAvailable: 2, selector: {matchLabels: {app: db}}}
status: {observedGeneration: 1, expectedPods: 3, currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1}
---
# System-critical pods go last, so that the others can resolve names while they stop.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: coredns, generation: 1}
spec: {replicas: 2, selector: {matchLabels: {k8s-app: kube-dns}}}
status: {observedGeneration: 1, replicas: 2, readyReplicas: 2}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: kube-system
  name: coredns-7db6d8ff4d
  generation: 1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: coredns, controller: true}]
spec: {replicas: 2, selector: {matchLabels: {k8s-app: kube-dns}}}
status: {observedGeneration: 1, replicas: 2, readyReplicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: coredns-7db6d8ff4d-c6lwx
  labels: {k8s-app: kube-dns}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns-7db6d8ff4d, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 15
  containers: [{name: main, image: "coredns:1.12", resources: {requests: {cpu: 100m, memory: 70Mi}}}]
  priorityClassName: system-cluster-critical
  priority: 2000000000
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T08:04:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:04:05Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: coredns-7db6d8ff4d-zp4gt
  labels: {k8s-app: kube-dns}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns-7db6d8ff4d, controller: true}]
spec:
  nodeName: node-3
  terminationGracePeriodSeconds: 15
  containers: [{name: main, image: "coredns:1.12", resources: {requests: {cpu: 100m, memory: 70Mi}}}]
  priorityClassName: system-cluster-critical
  priority: 2000000000
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T08:04:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:04:07Z"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: kube-system, name: coredns, generation: 1}
spec: {maxUnavailable: 1, selector: {matchLabels: {k8s-app: kube-dns}}}
status: {observedGeneration: 1, expectedPods: 2, currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1}
---
# --ignore-daemonsets leaves these.
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: logs, generation: 1}
spec: {selector: {matchLabels: {app: logs}}}
status: {observedGeneration: 1, desiredNumberScheduled: 3, numberReady: 3}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: logs-f7s9k
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "fluent-bit:4.0", resources: {requests: {cpu: 50m, memory: 64Mi}}}]
  tolerations: [{operator: Exists}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T08:01:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:01:06Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: logs-k3d8w
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: node-2
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "fluent-bit:4.0", resources: {requests: {cpu: 50m, memory: 64Mi}}}]
  tolerations: [{operator: Exists}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T08:02:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:02:07Z"}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: logs-t5n2q
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: node-3
  terminationGracePeriodSeconds: 30
  containers: [{name: main, image: "fluent-bit:4.0", resources: {requests: {cpu: 50m, memory: 64Mi}}}]
  tolerations: [{operator: Exists}]
status:
  phase: Running
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T08:03:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T08:03:08Z"}
