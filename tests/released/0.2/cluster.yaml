# What the commands of live.yaml and serve.yaml act on. It is created in this order, under Bailiff's field manager.
# `<uid of KIND/NAME>` stands for the UID that the server gave an earlier object.
apiVersion: v1
kind: Node
metadata:
  name: patched
  labels: {pool: batch}
  annotations:
    bailiff/rolled: '{"rolls":[{"at":"2026-01-14T12:05:00Z","began":"2026-01-14T12:00:00Z","name":"patch","selection":"pool in (batch)"}],"version":1}'
status: {conditions: [{type: Ready, status: "True"}]}
---
# As that roll left it, when it was interrupted during the reboot. The node has come back since.
apiVersion: v1
kind: Node
metadata:
  name: returned
  labels: {pool: batch}
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:05:00Z","by":"ops","command":"roll","version":1,"wasCordoned":false}'
    bailiff/rolling: '{"at":"2026-01-14T12:06:00Z","began":"2026-01-14T12:00:00Z","bootId":"before","by":"ops","daemonPods":0,"name":"patch","selection":"pool in (batch)","size":2,"step":"acting","until":"rebooted","version":1}'
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}], nodeInfo: {bootID: after}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: app}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: <uid of Deployment/web>, controller: true}]
spec:
  replicas: 1
  selector: {matchLabels: {app: web, pod-template-hash: "1"}}
  template:
    metadata: {labels: {app: web, pod-template-hash: "1"}}
    spec: {containers: [{name: main, image: app}]}
---
# As another roll left it, whose action failed.
apiVersion: v1
kind: Node
metadata:
  name: rebooted
  labels:
    node.kubernetes.io/exclude-from-external-load-balancers: bailiff
    remediation.medik8s.io/exclude-from-remediation: "true"
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"roll","version":1,"wasCordoned":false}'
    bailiff/rolling: '{"at":"2026-01-14T12:01:00Z","began":"2026-01-14T12:00:00Z","bootId":"before","by":"ops","daemonPods":0,"displaced":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web","namespace":"default","ready":1,"uid":"<uid of Deployment/web>"}],"failure":{"code":"action-failed","message":"its pod failed"},"name":"kernel","pod":{"name":"reboot","namespace":"default"},"shields":["cluster-autoscaler.kubernetes.io/scale-down-disabled","karpenter.sh/do-not-disrupt","karpenter.sh/do-not-repair","remediation.medik8s.io/exclude-from-remediation"],"size":2,"step":"acting","until":"exit","version":1}'
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    karpenter.sh/do-not-repair: "true"
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}], nodeInfo: {bootID: before}}
---
# Its turn in that roll never came.
apiVersion: v1
kind: Node
metadata:
  name: waiting
  annotations:
    bailiff/rolling: '{"at":"2026-01-14T12:00:00Z","began":"2026-01-14T12:00:00Z","by":"ops","daemonPods":0,"name":"kernel","size":2,"step":"waiting","until":"exit","version":1}'
spec: {taints: [{key: bailiff/waiting, value: roll, effect: PreferNoSchedule}]}
status: {conditions: [{type: Ready, status: "True"}]}
---
# As `drain --handover` left the node and its pod, when it was killed.
apiVersion: v1
kind: Node
metadata:
  name: handed-over
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"drain","version":1,"wasCordoned":false}'
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: released
  labels: {app: web, bailiff/released: "true"}
  annotations:
    bailiff/released: '{"at":"2026-01-14T12:00:00Z","deployment":{"name":"web","uid":"<uid of Deployment/web>"},"hash":"1","replicaSet":{"name":"web-1","uid":"<uid of ReplicaSet/web-1>"},"scope":"node/handed-over","shortfall":0,"version":1,"waitSeconds":600}'
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: <uid of Deployment/web>}]
spec: {nodeName: handed-over, containers: [{name: main, image: app}]}
---
# As `serve` left it, when it was killed in a drain that a policy had asked for. The cause has since gone.
apiVersion: v1
kind: Node
metadata:
  name: called-off
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"serve","version":1,"wasCordoned":false}'
    bailiff/triggered: '{"at":"2026-01-14T12:00:00Z","code":"node-condition","deadline":"2126-01-14T12:10:00Z","message":"it has the condition DiskFailing","policy":"triggers","priority":5,"version":1}'
spec: {unschedulable: true}
status:
  conditions:
    - {type: DrainInProgress, status: "True", reason: Draining, message: 0 of 1 pods gone}
    - {type: Drained, status: "False", reason: Draining, message: 0 of 1 pods gone}
    - {type: Ready, status: "True"}
---
# No server has seen these two yet.
apiVersion: v1
kind: Node
metadata:
  name: requested
  annotations: {bailiff/drain: spot notice, bailiff/drain-priority: "10", bailiff/drain-deadline: "2126-01-14T12:00:00Z"}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: sick, labels: {pool: web}}
status:
  conditions:
    - {type: DiskFailing, status: "True", lastTransitionTime: "2026-01-14T12:00:00Z"}
    - {type: Ready, status: "True"}
