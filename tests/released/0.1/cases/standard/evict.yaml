apiVersion: bailiff/v1
kind: Case
command: evict web db
base: true
expect:
  pod/web:
    eviction: {decision: allow, claims: ["budget web: 1"]}
  pod/db:
    eviction: {decision: deny, code: several-budgets}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {nodeName: node-1}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: db, labels: {app: web, tier: data}}
spec: {nodeName: node-1}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, generation: 1}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, expectedPods: 2, currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: data, generation: 1}
spec: {minAvailable: 0, selector: {matchLabels: {tier: data}}}
status: {observedGeneration: 1, expectedPods: 1, currentHealthy: 1, desiredHealthy: 0, disruptionsAllowed: 1}
