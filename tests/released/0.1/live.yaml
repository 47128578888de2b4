# Commands that run in turn on the objects of cluster.yaml, and what their JSON must still hold.

- command: drain node-1 --force
  exit: 0
  prints:
    - {version: 1, time: <string>, event: node, node: node-1, state: cordoned}
    - {version: 1, time: <string>, event: node, node: node-1, state: draining}
    - {version: 1, time: <string>, event: warning, reason: {policy: standard, code: no-controller, message: <string>}}
    - version: 1
      time: <string>
      event: object
      state: evicted
      object: {apiVersion: v1, kind: Pod, namespace: default, name: web, uid: <string>, node: node-1}
    - {event: object, state: left, object: {name: static}, reason: {policy: standard, code: mirror, message: <string>}}
    - {version: 1, time: <string>, event: node, node: node-1, state: drained}
    - version: 1
      time: <string>
      event: finished
      conclusion: done
      nodes: [{node: node-1, state: drained}]
      remaining: []
- command: drain node-2
  exit: 3
  prints:
    - event: finished
      conclusion: blocked
      nodes: [{node: node-2, state: blocked, reason: {code: <string>, message: <string>}}]
      remaining:
        - object: {name: cache}
          state: blocked
          reason: {policy: standard, code: no-controller, message: <string>, remedy: <string>}
- command: cordon node-2 --dry-run
  exit: 0
  prints:
    - {version: 1, time: <string>, event: node, node: node-2, state: cordoned, dryRun: true}
- command: delete pod/cache --grace-period=5
  exit: 0
  prints:
    - version: 1
      time: <string>
      event: grace
      object: {apiVersion: v1, kind: Pod, namespace: default, name: cache, uid: <string>}
      askedSeconds: 5
      grantedSeconds: 5
      reason: {policy: standard, code: asked-grace, message: <string>}
    - {event: object, state: deleted, object: {name: cache}}

# The marks that this release left behind.
- command: uncordon rebooted --if-ours
  exit: 0
  prints:
    - {event: node, node: rebooted, state: uncordoned}
- command: drain surged --policy surge --allow scale
  exit: 0
  prints:
    - {event: object, state: restored, object: {apiVersion: apps/v1, kind: Deployment, name: surged}}
