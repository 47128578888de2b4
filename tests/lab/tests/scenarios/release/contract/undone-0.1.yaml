# The undone.yaml of release 0.1, whose folder was closed without one.
live:
  node/rebooted: {metadata: {labels: <absent>, annotations: <absent>}, spec: {unschedulable: <absent>}}
  deployment/surged: {metadata: {labels: <absent>, annotations: <absent>}, spec: {replicas: 1}}
serve:
  node/called-off: {metadata: {labels: <absent>, annotations: <absent>}, spec: {unschedulable: <absent>}}
  deployment/served: {metadata: {labels: <absent>, annotations: <absent>}, spec: {replicas: 1}}
