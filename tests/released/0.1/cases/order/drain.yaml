apiVersion: bailiff/v1
kind: Case
command: drain node-1 --force
settings:
  rules:
    - {name: storage, wave: 150, graceSeconds: 600, match: {namespaces: [storage]}}
    - {name: batch, action: wait, match: {namespaces: [batch]}}
expect:
  pod/storage/disk:
    drain: {decision: evict, wave: 150}
    deletion: {decision: proceed, policy: order, graceSeconds: 600}
  pod/batch/report:
    drain: {decision: wait, policy: order, code: rule-waits}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Pod
metadata: {namespace: storage, name: disk}
spec: {nodeName: node-1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {namespace: batch, name: report}
spec: {nodeName: node-1}
status: {phase: Running}
