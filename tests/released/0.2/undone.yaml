# What is left of the marks of cluster.yaml after the commands of live.yaml, and after the server of serve.yaml.
live:
  node/returned:
    metadata: {annotations: {bailiff/rolled: <string>, bailiff/rolling: <absent>, bailiff/cordoned: <absent>}}
    spec: {unschedulable: <absent>}
  node/rebooted: {metadata: {labels: <absent>, annotations: <absent>}, spec: {unschedulable: <absent>}}
  node/waiting: {metadata: {annotations: <absent>}, spec: {taints: <absent>}}
  node/handed-over: {metadata: {annotations: <absent>}, spec: {unschedulable: <absent>}}
  pod/released:
    metadata:
      labels: {pod-template-hash: "1", bailiff/released: <absent>}
      annotations: <absent>
      ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]
serve:
  node/called-off: {metadata: {annotations: <absent>}, spec: {unschedulable: <absent>}}
