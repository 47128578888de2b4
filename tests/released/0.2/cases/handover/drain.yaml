# The facts of a Deployment go into the sandbox, and the wish for a release comes out.
apiVersion: bailiff/v1
kind: Case
command: drain node-1 --allow release
expect:
  pod/web-1-a:
    eviction: {decision: allow, steps: [release 90]}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, generation: 1}
spec: {replicas: 1, progressDeadlineSeconds: 90, selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
spec: {replicas: 1, selector: {matchLabels: {app: web, pod-template-hash: "1"}}}
status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1-a
  labels: {app: web, pod-template-hash: "1"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, controller: true}]
spec: {nodeName: node-1}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
