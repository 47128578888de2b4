# A command, the verdicts that it should get, and the cluster as ordinary objects.
apiVersion: bailiff/v1
kind: Case
command: drain node-1 --force
expect:
  pod/backup:
    eviction: {decision: hold, code: busy}
  pod/web:
    drain: {decision: evict}
    eviction: {decision: allow}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Pod
metadata:
  name: backup
  labels: {busy: "true"}
spec: {nodeName: node-1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {nodeName: node-1}
status: {phase: Running}
