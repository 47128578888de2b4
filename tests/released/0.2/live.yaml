# Commands that run in turn on the objects of cluster.yaml, and what their JSON must still hold.

# Every mark is read.
- command: status
  exit: 0
  prints:
    - version: 1
      event: status
      rolls:
        - name: patch
          state: stopped
          by: ops
          began: "2026-01-14T12:00:00.000Z"
          updated: "2026-01-14T12:06:00.000Z"
          done: 1
          active: 1
          waiting: 0
          failed: 0
          nodes: [{node: returned, step: acting, since: "2026-01-14T12:06:00.000Z"}]
        - name: kernel
          waiting: 1
          failed: 1
          nodes:
            - {node: rebooted, step: acting, failure: {code: action-failed, message: its pod failed}}
            - {node: waiting, step: queued}
      cordons: [{node: rebooted, command: roll, by: ops, since: "2026-01-14T12:00:00.000Z", wasCordoned: false}]
      requests:
        - node: called-off
          state: draining
          message: <string>
          priority: 5
          deadline: "2126-01-14T12:10:00.000Z"
          reason: {policy: triggers, code: node-condition, message: it has the condition DiskFailing}
        - {node: requested, priority: 10, deadline: "2126-01-14T12:00:00.000Z", reason: {code: annotated, message: spot notice}}
      leftovers:
        - {object: {kind: Node, name: waiting}, reason: {code: waiting-taint, message: <string>, remedy: <string>}}
        - {object: {kind: Pod, namespace: default, name: released, node: handed-over}, reason: {code: released}}
      warnings: []
- command: why handed-over
  exit: 0
  prints:
    - event: why
      verdict: finishes
      nodes: [{node: handed-over, leaving: true, evictions: 1}]

# One roll goes on from its marks, with no second action. The other is aborted, and the pod is given back.
- command: roll -l pool=batch --name patch --run false --until rebooted
  exit: 0
  prints:
    - event: finished
      conclusion: done
      nodes: [{node: patched, state: already-rolled}, {node: returned, state: rolled}]
- command: roll rebooted waiting --name kernel --abort
  exit: 0
  prints:
    - {event: finished, conclusion: done, nodes: [{node: rebooted, state: uncordoned}]}
- command: uncordon handed-over
  exit: 0
  prints:
    - {event: object, state: restored, object: {kind: Deployment, name: web}, reason: {code: given-back}}

# A new roll: its forecast, its events, and its failure.
- command: check patched
  exit: 0
  prints:
    - {version: 1, event: check, verdict: passes, madeUp: false, findings: []}
- command: roll patched --name next --run uname --dry-run
  exit: 0
  prints:
    - version: 1
      event: plan
      verdict: finishes
      until: exit
      nodes: [{node: patched, state: rolled}]
      timeline: [{action: act}, {action: uncordon}, {action: rolled}]
      assumptions: [{code: action}]
- command: roll patched --name next --run uname
  exit: 0
  prints:
    - {version: 1, time: <string>, event: node, node: patched, state: queued}
    - {version: 1, time: <string>, event: node, node: patched, state: acting, reason: {code: no-proof}}
    - {version: 1, time: <string>, event: output, node: patched, line: <string>}
    - {version: 1, time: <string>, event: node, node: patched, state: rolled}
    - version: 1
      time: <string>
      event: progress
      name: next
      done: 1
      active: 0
      waiting: 0
      failed: 0
      secondsLeft: <number>
- command: status
  exit: 0
  prints:
    - {event: status, rolls: [{name: patch, state: finished, done: 2, nodes: []}, {name: next}], leftovers: []}
- command: roll patched --name failing --run false
  exit: 1
  prints:
    - {event: finished, conclusion: failed, nodes: [{node: patched, state: failed, reason: {code: action-failed}}]}
