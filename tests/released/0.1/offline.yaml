# Commands that run in this folder with no cluster, and what their JSON must still hold.

# The compiled policies, and the format of cases.
- command: policy test cases/standard --policy policies/standard.wasm
  exit: 0
  prints:
    - {version: 1, event: tested, passed: 4, failed: 0}
- command: policy test cases/order --policy policies/order.wasm
  exit: 0
  prints:
    - {version: 1, event: tested, passed: 1, failed: 0}
- command: policy test cases/pace --policy policies/pace.wasm
  exit: 0
  prints:
    - version: 1
      event: case
      file: cases/pace/evict.yaml
      passed: true
      differences: []
      calls:
        - {interface: eviction, fuel: <number>, fuelLimit: <number>, memory: <number>, memoryLimit: <number>, log: []}
    - {version: 1, event: tested, passed: 1, failed: 0}
- command: policy inspect policies/standard.wasm
  exit: 0
  prints:
    - version: 1
      event: policy
      name: standard
      policyVersion: "0.1.0"
      summary: <string>
      settingsHelp: <string>
      digest: <string>
      interfaces: [eviction, deletion, drain, sweep]
      needs: [controller]

# The names of the shipped policies.
- command: policy list
  exit: 0
  prints:
    - {version: 1, event: policy, name: standard}
    - {version: 1, event: policy, name: annotations}
    - {version: 1, event: policy, name: order}
    - {version: 1, event: policy, name: pace}
    - {version: 1, event: policy, name: surge}
    - {version: 1, event: policy, name: windows}
    - {version: 1, event: policy, name: zones}
    - {version: 1, event: policy, name: cel}

# The snapshot, the configurations, and each verdict of a plan.
- command: plan node-1 --ignore-daemonsets -f snapshot.json --at 2026-01-14T12:00:00Z --config compiled.yaml
  exit: 0
  prints:
    - version: 1
      event: plan
      verdict: finishes
      start: "2026-01-14T12:00:00.000Z"
      seconds: <number>
      nodes: [{node: node-1, state: drained, fromSeconds: <number>, toSeconds: <number>}]
      blockers: []
      losses:
        - object: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: mailer, uid: <string>}
          reason: {code: loses-every-replica, message: <string>, remedy: <string>}
      timeline:
        - {action: cordon, seconds: <number>, object: {kind: Node, name: node-1}}
        - {action: evict, graceSeconds: 20, detail: <string>, object: {name: mailer-58c4b7f6d9-m2vjs, node: node-1}}
        - {action: evict, graceSeconds: 60, object: {name: db-0}}
        - {action: budget, detail: <string>, object: {kind: PodDisruptionBudget, name: db}}
        - {action: gone, object: {name: db-0}}
        - {action: schedule, replaces: <string>, object: {name: db-0, node: node-3}}
        - {action: ready, replaces: <string>, object: {name: db-0, node: node-3}}
        - {action: drained, object: {name: node-1}}
      pace: {seconds: <number>, budget: {kind: PodDisruptionBudget, name: web}}
      unknowns: []
      assumptions: [{code: estimates, message: <string>}]
      warnings: []
- command: plan node-2 --ignore-daemonsets -f snapshot.json --at 2026-01-14T12:00:00Z
  exit: 3
  prints:
    - version: 1
      event: plan
      verdict: sticks
      nodes: [{node: node-2, state: blocked, reason: {code: stuck}}]
      blockers:
        - reason: {policy: standard, code: budget-exhausted, message: <string>}
          objects: [{kind: Pod, namespace: shop, name: db-2}]
          causes: [{code: stays-pending, message: <string>, remedy: <string>}]
      losses: [{object: {name: db-1}, reason: {code: stays-pending}}]
- command: plan node-1 --ignore-daemonsets -f snapshot.json --at 2026-01-14T12:00:00Z --timeout 90s
  exit: 5
  prints:
    - version: 1
      event: plan
      verdict: cannot-tell
      unknowns: [{decisive: true, objects: [], reason: {code: timing, message: <string>}}]
- command: plan node-1 --ignore-daemonsets -f snapshot.json --at 2026-01-14T12:00:00Z --config bailiff.yaml
  exit: 3
  prints:
    - verdict: sticks
      blockers: [{objects: [{name: db-0}], reason: {policy: cel, code: primary, remedy: switch over first}}]

# The recording, against the policies that made it and then without two of them.
- command: policy replay recording.jsonl
  exit: 0
  prints:
    - {version: 1, event: replayed, calls: <number>, verdicts: <number>, changes: 0}
- command: policy replay recording.jsonl --base policies/standard.wasm
  exit: 0
  prints:
    - version: 1
      event: difference
      recorded: {interface: drain, policy: order, decision: evict, code: rule-evicts, message: <string>, wave: -1}
      replayed: {interface: drain, policy: standard, decision: evict, wave: 0, object: {name: mailer-58c4b7f6d9-m2vjs}}
    - event: difference
      recorded: {interface: eviction, decision: allow, rank: 0, claims: [<string>]}
    - event: difference
      recorded: {interface: deletion, decision: proceed, graceSeconds: 20, steps: [delete background]}

# The rest of what a recording can hold: a sweep; other kinds, each cascade and each step; fallbacks,
# volumes and attachments; and listings, unreadable lookups, an exclusive claim and a scale-up.
- command: policy replay recordings/sweep.jsonl --base policies/standard.wasm
  exit: 0
  prints:
    - {event: replayed, calls: 3, verdicts: 7, changes: 0}
- command: policy replay recordings/delete.jsonl --base policies/standard.wasm
  exit: 0
  prints:
    - {event: replayed, calls: 4, verdicts: 4, changes: 0}
- command: policy replay recordings/drain.jsonl --base policies/standard.wasm
  exit: 0
  prints:
    - {event: replayed, calls: 1, verdicts: 2, changes: 0}
- command: policy replay recordings/evict.jsonl --base policies/standard.wasm
  exit: 0
  prints:
    - event: difference
      recorded: {decision: allow, claims: ["exclusive zones/workload=orders-db in namespace shop: west"]}
      replayed: {decision: allow, claims: ["budget orders-db: 1"]}
    - event: difference
      recorded: {policy: zones, decision: hold, code: zone-unknown}
      replayed: {policy: standard, decision: allow, code: within-budget}
    - {event: difference, recorded: {steps: [scale-up 2]}, replayed: {claims: ["budget solo: 0"]}}
    - {event: replayed, calls: 3, verdicts: 3, changes: 3}

- command: plan node-9 -f snapshot.json
  exit: 1
  prints:
    - {version: 1, event: error, code: not-found, message: <string>}
