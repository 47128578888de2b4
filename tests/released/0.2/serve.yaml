# A server that runs after the commands of live.yaml, until the nodes are as below. `config` is its bailiff.yaml.
config:
  version: 1
  policies:
    - policy: triggers
      settings: {conditions: [{type: DiskFailing, status: "True", priority: 5}], maxNodes: 100%, whenCleared: return}
run:
  command: serve --listen 127.0.0.1:0 --config bailiff.yaml
  exit: 0
  prints:
    - version: 1
      time: <string>
      level: info
      message: <string>
      event: request
      node: requested
      state: queued
      since: <string>
      reason: {code: annotated, message: spot notice}
    - {event: request, node: sick, state: queued, reason: {policy: triggers, code: node-condition, message: <string>}}
    - {event: request, node: called-off, state: ended, reason: {policy: triggers}}
nodes:
  requested:
    spec: {unschedulable: true}
    status: {conditions: [{type: Drained, status: "True", reason: Drained}]}
  sick:
    metadata: {annotations: {bailiff/triggered: <string>}}
    spec: {unschedulable: true}
    status: {conditions: [{type: Drained, status: "True", reason: Drained}]}
  called-off:
    status: {conditions: [{type: Drained, status: "False", reason: CalledOff}]}
