apiVersion: bailiff/v1
kind: Case
command: roll a-1 a-2 b-1 --run reboot
settings: {nodesOnly: true}
nodes:
  a-1: {stage: acting}
expect:
  node/a-2:
    selection: {stage: waiting, decision: start}
  node/b-1:
    selection: {stage: waiting, decision: wait, policy: zones}
---
apiVersion: v1
kind: Node
metadata: {name: a-1, labels: {topology.kubernetes.io/zone: a}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: a-2, labels: {topology.kubernetes.io/zone: a}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: b-1, labels: {topology.kubernetes.io/zone: b}}
status: {conditions: [{type: Ready, status: "True"}]}
