# A server that runs after the commands of live.yaml, until the nodes are as below.
run:
  command: serve --listen 127.0.0.1:0 --policy surge --allow scale
  exit: 0
  prints:
    - version: 1
      time: <string>
      level: info
      message: <string>
      event: policies
      policies: [{name: standard, digest: <string>}, {name: surge, digest: <string>}]
    - {version: 1, time: <string>, level: info, message: <string>, event: listening, server: status, address: <string>}
    - {version: 1, time: <string>, level: info, message: <string>, event: leading}
    - {version: 1, time: <string>, level: info, message: <string>, event: stopped}
nodes:
  requested:
    spec: {unschedulable: true}
    status:
      conditions:
        - {type: DrainInProgress, status: "False", reason: Drained, message: <string>}
        - {type: Drained, status: "True", reason: Drained, message: <string>}
  called-off:
    status:
      conditions:
        - {type: DrainInProgress, status: "False", reason: CalledOff, message: <string>}
        - {type: Drained, status: "False", reason: CalledOff, message: <string>}
