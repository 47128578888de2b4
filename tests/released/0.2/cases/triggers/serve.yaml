# Stages and conditions go into the sandbox, and an ask with its deadline comes out.
apiVersion: bailiff/v1
kind: Case
command: serve
now: "2026-03-01T09:02:00Z"
settings:
  conditions: [{type: DiskFailing, status: "True", forSeconds: 60, priority: 5, deadlineSeconds: 600}]
  maxNodes: 2
nodes:
  cleared: {stage: drained, askedBy: triggers}
order: [urgent, requested]
expect:
  node/sick:
    selection:
      stage: idle
      ask: {policy: triggers, priority: 5, deadline: "2026-03-01T09:12:00Z", withheld: false}
  node/cleared:
    selection: {stage: drained, ask: {policy: triggers}}
  node/requested:
    selection: {stage: waiting, decision: start, ask: null}
---
apiVersion: v1
kind: Node
metadata: {name: sick}
status:
  conditions:
    - {type: Ready, status: "True"}
    - {type: DiskFailing, status: "True", lastTransitionTime: "2026-03-01T09:00:00Z"}
---
apiVersion: v1
kind: Node
metadata: {name: cleared}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: requested, annotations: {bailiff/drain: upgrade}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: urgent, annotations: {bailiff/drain: spot notice, bailiff/drain-priority: "10"}}
status: {conditions: [{type: Ready, status: "True"}]}
