# For `check`: one blocker, and one warning that is accepted.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: cart}
spec:
  replicas: 2
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: main, image: app}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: shop, name: cart}
spec: {minAvailable: 2, selector: {matchLabels: {app: cart}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: wiki, annotations: {bailiff/accept: "downtime: an internal tool"}}
spec:
  replicas: 1
  selector: {matchLabels: {app: wiki}}
  template:
    metadata: {labels: {app: wiki}}
    spec: {containers: [{name: main, image: app}]}
