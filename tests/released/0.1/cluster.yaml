# What the commands of live.yaml and serve.yaml act on.
# It is created under Bailiff's field manager, as its own writes are.
apiVersion: v1
kind: Node
metadata: {name: node-1}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {nodeName: node-1, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: static, annotations: {kubernetes.io/config.mirror: static}}
spec: {nodeName: node-1, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Node
metadata: {name: node-2}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: cache}
spec: {nodeName: node-2, containers: [{name: main, image: app}]}
---
# As `drain --load-balancer-hold` left it.
apiVersion: v1
kind: Node
metadata:
  name: rebooted
  labels: {node.kubernetes.io/exclude-from-external-load-balancers: bailiff}
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"drain","version":1,"wasCordoned":false}'
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: surged}
status: {conditions: [{type: Ready, status: "True"}]}
---
# As a drain of that node left it, when it was killed after the pod had gone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: surged
  labels: {bailiff/scaled: "true"}
  annotations:
    bailiff/scaled: '{"from":1,"pod":"3f0c8a52-7d1e-4b69-a2c4-5e8b9d07f613","scope":"node/surged","to":2,"version":1}'
spec:
  replicas: 2
  selector: {matchLabels: {app: surged}}
  template:
    metadata: {labels: {app: surged}}
    spec: {containers: [{name: main, image: app}]}
---
# As `serve` left it, when it was killed in mid-drain. The request has since been taken off.
apiVersion: v1
kind: Node
metadata:
  name: called-off
  annotations:
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"serve","version":1,"wasCordoned":false}'
spec: {unschedulable: true}
status:
  conditions:
    - {type: DrainInProgress, status: "True", reason: Draining, message: 0 of 1 pods gone}
    - {type: Drained, status: "False", reason: Draining, message: 0 of 1 pods gone}
    - {type: Ready, status: "True"}
---
# Likewise, but the request stands.
apiVersion: v1
kind: Node
metadata:
  name: requested
  annotations:
    bailiff/drain: kernel update
    bailiff/cordoned: '{"at":"2026-01-14T12:00:00Z","by":"ops","command":"serve","version":1,"wasCordoned":false}'
spec: {unschedulable: true}
status:
  conditions:
    - {type: DrainInProgress, status: "True", reason: Draining, message: 0 of 1 pods gone}
    - {type: Drained, status: "False", reason: Draining, message: 0 of 1 pods gone}
    - {type: Ready, status: "True"}
---
# As the drain of `called-off` left it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: served
  labels: {bailiff/scaled: "true"}
  annotations:
    bailiff/scaled: '{"from":1,"pod":"71f30fce-172f-426c-9112-3f6f89f6ca68","scope":"request/called-off","to":2,"version":1}'
spec:
  replicas: 2
  selector: {matchLabels: {app: served}}
  template:
    metadata: {labels: {app: served}}
    spec: {containers: [{name: main, image: app}]}
