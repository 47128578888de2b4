apiVersion: bailiff/v1
kind: Case
command: sweep --terminated-threshold 1
base: true
expect:
  pod/older:
    sweep: {decision: remove, code: finished}
  pod/newer:
    sweep: {decision: keep}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: older, creationTimestamp: "2026-01-01T00:00:00Z"}
spec: {nodeName: node-1}
status: {phase: Succeeded}
---
apiVersion: v1
kind: Pod
metadata: {name: newer, creationTimestamp: "2026-01-02T00:00:00Z"}
spec: {nodeName: node-1}
status: {phase: Succeeded}
