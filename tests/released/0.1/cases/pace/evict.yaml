# Times cross the sandbox both ways: web-1 has been Ready for 10 of the 30 seconds that it needs.
apiVersion: bailiff/v1
kind: Case
command: evict web-0
now: "2026-03-01T09:00:10Z"
settings: {minReadySeconds: 30}
expect:
  pod/web-0:
    eviction: {decision: hold, policy: pace, code: awaiting-replica, until: "2026-03-01T09:00:30Z"}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: default, name: web}
spec: {replicas: 2, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true}]
spec: {nodeName: node-1}
status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T08:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true}]
spec: {nodeName: node-1}
status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T09:00:00Z"}]}
