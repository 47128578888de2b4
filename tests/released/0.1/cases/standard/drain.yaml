apiVersion: bailiff/v1
kind: Case
command: drain node-1 --force --grace-period 20 --allow shorten-grace
base: true
expect:
  pod/web:
    drain: {decision: evict, policy: standard, wave: 0, warnings: [no-controller]}
    eviction: {decision: allow}
    deletion: {decision: proceed, graceSeconds: 20}
  pod/kube-system/etcd:
    drain: {decision: leave, code: mirror}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {nodeName: node-1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {namespace: kube-system, name: etcd, annotations: {kubernetes.io/config.mirror: static}}
spec: {nodeName: node-1}
status: {phase: Running}
