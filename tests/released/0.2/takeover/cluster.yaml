# What the server of serve.yaml left when it was killed. It is created in the same way as ../cluster.yaml.
# `<soon>` stands for a time at which a claim has yet to lapse.
apiVersion: v1
kind: Node
metadata: {name: east, labels: {topology.kubernetes.io/zone: east}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: west, labels: {topology.kubernetes.io/zone: west}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue}
spec:
  replicas: 2
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec: {containers: [{name: main, image: app}]}
---
# Its pod had been made. It has rebooted since.
apiVersion: v1
kind: Node
metadata:
  name: back
  labels: {topology.kubernetes.io/zone: east, remediation.medik8s.io/exclude-from-remediation: "true"}
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"serve","version":1,"wasCordoned":false}'
    bailiff/drain: kernel update
    bailiff/rolling: '{"at":"2026-01-14T12:00:00Z","began":"2026-01-14T12:00:00Z","bootId":"before","by":"ops","daemonPods":0,"name":"(serve)","pod":{"name":"bailiff-back-546a4c-69678540","namespace":"default"},"runner":"(serve)","shields":["cluster-autoscaler.kubernetes.io/scale-down-disabled","karpenter.sh/do-not-disrupt","karpenter.sh/do-not-repair","remediation.medik8s.io/exclude-from-remediation"],"size":0,"step":"acting","until":"rebooted","version":1}'
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    karpenter.sh/do-not-repair: "true"
spec: {unschedulable: true}
status:
  conditions:
    - {type: DrainInProgress, status: "False", reason: Acting, message: "it has no new boot ID (asked for: kernel update)"}
    - {type: Drained, status: "False", reason: Acting, message: "it has no new boot ID (asked for: kernel update)"}
    - {type: Ready, status: "True"}
  nodeInfo: {bootID: after}
---
apiVersion: v1
kind: Pod
metadata:
  name: bailiff-back-546a4c-69678540
  labels: {bailiff/action: "true"}
  ownerReferences: [{apiVersion: v1, kind: Node, name: back, uid: <uid of Node/back>}]
spec:
  nodeName: back
  restartPolicy: Never
  tolerations: [{operator: Exists}]
  containers: [{name: reboot, image: app}]
---
# It was being drained, and its pod waited for the claim of queue-0.
apiVersion: v1
kind: Node
metadata:
  name: held
  labels: {topology.kubernetes.io/zone: east, remediation.medik8s.io/exclude-from-remediation: "true"}
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:02Z","by":"ops","command":"serve","version":1,"wasCordoned":false}'
    bailiff/drain: kernel update
    bailiff/rolling: '{"at":"2026-01-14T12:00:02Z","began":"2026-01-14T12:00:02Z","by":"ops","daemonPods":0,"displaced":[{"apiVersion":"apps/v1","kind":"StatefulSet","name":"queue","namespace":"default","ready":2,"uid":"<uid of StatefulSet/queue>"}],"name":"(serve)","runner":"(serve)","shields":["cluster-autoscaler.kubernetes.io/scale-down-disabled","karpenter.sh/do-not-disrupt","karpenter.sh/do-not-repair","remediation.medik8s.io/exclude-from-remediation"],"size":0,"step":"draining","until":"rebooted","version":1}'
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    karpenter.sh/do-not-repair: "true"
spec: {unschedulable: true}
status:
  conditions:
    - {type: DrainInProgress, status: "True", reason: Draining, message: 0 of 1 pods gone}
    - {type: Drained, status: "False", reason: Draining, message: 0 of 1 pods gone}
    - {type: Ready, status: "True"}
  nodeInfo: {bootID: before}
---
# A policy had asked for it, and it waited for a place.
apiVersion: v1
kind: Node
metadata:
  name: next
  labels: {topology.kubernetes.io/zone: east}
  annotations:
    bailiff/triggered: '{"at":"2026-01-14T12:00:05Z","code":"node-condition","message":"node next has the condition RebootRequired=True","policy":"triggers","priority":0,"version":1}'
spec: {providerID: "example://next", taints: [{key: bailiff/waiting, value: serve, effect: PreferNoSchedule}]}
status:
  addresses:
    - {type: InternalIP, address: "192.0.2.1"}
    - {type: ExternalIP, address: "198.51.100.1"}
    - {type: Hostname, address: next.example.com}
  conditions:
    - {type: DrainInProgress, status: "False", reason: Queued, message: other nodes are being drained}
    - {type: Drained, status: "False", reason: Queued, message: other nodes are being drained}
    - {type: RebootRequired, status: "True", lastTransitionTime: "2026-01-14T12:00:00Z"}
    - {type: Ready, status: "True"}
  nodeInfo: {bootID: before}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-0
  labels: {app: queue}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: <uid of StatefulSet/queue>, controller: true}]
spec: {nodeName: east, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-1
  labels: {app: queue}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: <uid of StatefulSet/queue>, controller: true}]
spec: {nodeName: held, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: east-0, labels: {group: store}}
spec: {nodeName: east, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: east-1, labels: {group: store}}
spec: {nodeName: east, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: west-0, labels: {group: store}}
spec: {nodeName: west, containers: [{name: main, image: app}]}
---
# Its webhook had allowed queue-0, with a unit of a key, and east-0, with a key for one value.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: bailiff-claims
  annotations:
    bailiff/claims: '{"version":1,"approvals":{"<uid of Pod/queue-0>":{"namespace":"default","name":"queue-0","resourceVersion":"1078","keys":[{"key":"pace/<uid of StatefulSet/queue>"}],"until":"<soon>"},"<uid of Pod/east-0>":{"namespace":"default","name":"east-0","resourceVersion":"1080","keys":[{"key":"zones/group=store in namespace default","value":"east"}],"until":"<soon>"}}}'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: bailiff}
spec:
  holderIdentity: bailiff_a4e3e39c
  leaseDurationSeconds: 3
  leaseTransitions: 0
  acquireTime: "2026-01-14T12:00:00.658231Z"
  renewTime: "2026-01-14T12:00:08.708131Z"
