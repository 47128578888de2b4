# Commands that run in this folder with no cluster, and what their JSON must still hold.

# The compiled policies, and the cases about nodes.
- command: policy test cases/handover --policy policies/handover.wasm
  exit: 0
  prints:
    - {event: tested, passed: 1, failed: 0}
- command: policy test cases/zones --policy policies/zones.wasm
  exit: 0
  prints:
    - {event: tested, passed: 1, failed: 0}
- command: policy test cases/triggers --policy policies/triggers.wasm
  exit: 0
  prints:
    - {event: case, passed: true, calls: [{policy: triggers, interface: selection}]}
    - {event: tested, passed: 1, failed: 0}
- command: policy inspect policies/handover.wasm
  exit: 0
  prints:
    - {event: policy, name: handover, needs: [hash-selectors, owner-peers, placement, quota, strategy]}
- command: policy list
  exit: 0
  prints:
    - {event: policy, name: handover}
    - {event: policy, name: triggers}

# The snapshot, the configurations, and what is new in a plan.
- command: plan node-3 -f snapshot.json --at 2027-01-14T12:00:00Z --config compiled.yaml --wait-ready
  exit: 0
  prints:
    - event: plan
      verdict: finishes
      moves: {evictions: 2, pods: 2}
      losses: []
      timeline: [{action: release, detail: <string>, object: {name: checkout-7d4f4464f7-khqmj}}]
- command: plan node-3 -f snapshot.json --at 2027-01-14T12:00:00Z --config bailiff.yaml
  exit: 0
  prints:
    - {event: plan, verdict: finishes, timeline: [{action: release}]}
- command: plan node-3 -f snapshot.json -f webhook.yaml --at 2027-01-14T12:00:00Z
  exit: 5
  prints:
    - event: plan
      verdict: cannot-tell
      ifAssumed: {assume: [eviction-webhook], verdict: finishes, seconds: <number>}
- command: plan node-3 -f snapshot.json -f webhook.yaml --at 2027-01-14T12:00:00Z --assume eviction-webhook
  exit: 0
  prints:
    - {event: plan, verdict: finishes}
- command: plan node-1 --ignore-daemonsets -f ../0.1/snapshot.json --at 2026-01-14T12:00:00Z --fail-on downtime
  exit: 3
  prints:
    - event: plan
      failure: {code: fail-on, message: <string>}
      losses: [{object: {name: mailer}, lasting: false}]

# `check`: manifests alone, manifests over a cluster, and a cluster alone.
- command: check -f manifests.yaml
  exit: 3
  prints:
    - version: 1
      event: check
      verdict: fails
      madeUp: true
      nodes: {played: <number>, drainable: <number>, blocked: <number>, unknown: 0}
      findings:
        - code: budget-never-opens
          severity: blocker
          fails: true
          message: <string>
          namespace: shop
          workload: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: cart}
          budgets: [{kind: PodDisruptionBudget, name: cart}]
          labels: {kubernetes.io/metadata.name: shop}
          origin: {file: manifests.yaml, line: 2}
          remedy: <string>
          remedyTried: true
          fixes:
            - {action: set, text: <string>, object: {kind: Deployment, name: cart}, field: spec.replicas, value: 3}
            - {action: flag, text: <string>, value: --handover}
        - {code: downtime, severity: warning, fails: false, accepted: an internal tool, workload: {name: wiki}}
      unknowns: []
      assumptions: [{code: made-up-cluster, message: <string>}]
      warnings: []
- command: check --snapshot snapshot.json -f manifests.yaml
  exit: 3
  prints:
    - {event: check, madeUp: false, findings: [{code: budget-never-opens, new: true, nodes: [<string>]}]}
- command: check --snapshot ../0.1/snapshot.json
  exit: 3
  prints:
    - event: check
      nodes: {played: 3, drainable: 2, blocked: 1, unknown: 0}
      findings: [{code: stays-pending, nodes: [node-2], fixes: [{action: add-node, object: {name: node-2}}]}]

# `check` as SARIF. Code scanning knows a result by its rule, its path and its fingerprint.
- command: check -f manifests.yaml --group-by namespace -o sarif
  exit: 3
  prints:
    - $schema: <string>
      version: "2.1.0"
      runs:
        - tool:
            driver:
              name: Bailiff
              semanticVersion: <string>
              rules:
                - id: budget-never-opens
                  shortDescription: {text: <string>}
                  fullDescription: {text: <string>}
                  help: {text: <string>}
                  defaultConfiguration: {level: error}
                - {id: budget-uncountable, defaultConfiguration: {level: error}}
                - {id: budget-unready-pods, defaultConfiguration: {level: error}}
                - {id: budgets-overlap, defaultConfiguration: {level: error}}
                - {id: stays-pending, defaultConfiguration: {level: error}}
                - {id: policy-hold, defaultConfiguration: {level: error}}
                - {id: drain-sticks, defaultConfiguration: {level: error}}
                - {id: downtime, defaultConfiguration: {level: warning}}
                - {id: budget-selects-nothing, defaultConfiguration: {level: warning}}
                - {id: no-controller, defaultConfiguration: {level: warning}}
          invocations:
            - executionSuccessful: true
              toolExecutionNotifications: [{level: note, descriptor: {id: made-up-cluster}, message: {text: <string>}}]
          results:
            - ruleId: budget-never-opens
              level: error
              message: {text: <string>}
              locations: [{physicalLocation: {artifactLocation: {uri: manifests.yaml}, region: {startLine: 2}}}]
              partialFingerprints:
                bailiffFinding/v1: "281840edc64a4b3b5c64f229eb4835ab6f8b1796cb293d4f104d48da33c2c1c3"
              suppressions: []
              properties: {group: shop}
            - ruleId: downtime
              level: note
              locations: [{physicalLocation: {artifactLocation: {uri: manifests.yaml}, region: {startLine: 17}}}]
              suppressions: [{kind: inSource, status: accepted, justification: an internal tool}]
- command: check --snapshot ../0.1/snapshot.json -o sarif
  exit: 3
  prints:
    - runs:
        - results:
            - ruleId: stays-pending
              level: error
              locations:
                - physicalLocation: {artifactLocation: {uri: cluster/shop/StatefulSet/db}, region: {startLine: 1}}
              partialFingerprints:
                bailiffFinding/v1: "92957d17037e2b849db3b2d3f416700a2dcb4a9b6cbe7fdd800e2a7695679fb2"
                primaryLocationLineHash: "92957d17037e2b849db3b2d3f416700a2dcb4a9b6cbe7fdd800e2a7695679fb2"
            - {ruleId: downtime, level: warning}
- command: check --snapshot ../0.1/snapshot.json -f manifests.yaml -o sarif
  exit: 3
  prints:
    - runs:
        - results:
            - {ruleId: budget-never-opens, level: error, baselineState: new}
            - {ruleId: stays-pending, level: note, baselineState: unchanged}

# `why`: a chain to its root, and an unknown.
- command: why node-2 -f ../0.1/snapshot.json
  exit: 3
  prints:
    - version: 1
      event: why
      verdict: sticks
      nodes:
        - node: node-2
          verdict: sticks
          leaving: false
          seconds: <number>
          evictions: <number>
          chains:
            - objects: [{kind: Pod, namespace: shop, name: db-2}]
              reason: {policy: standard, code: budget-exhausted, message: <string>}
              links: [{kind: PodDisruptionBudget, name: db}]
              root: {code: stays-pending, message: <string>, remedy: <string>}
          losses: [{object: {name: db-1}, lasting: true, reason: {code: stays-pending}}]
          unknowns: []
          assumptions: [{code: estimates}]
- command: why node-3 -f snapshot.json -f webhook.yaml
  exit: 5
  prints:
    - event: why
      verdict: cannot-tell
      nodes:
        - unknowns: [{decisive: true, reason: {code: eviction-webhook}}]
          ifAssumed: {assume: [eviction-webhook], verdict: finishes}

# Two calls of a roll, about a node and about a released pod: with the policies that made them, and without.
- command: policy replay recordings/roll.jsonl --config compiled.yaml --exit-code
  exit: 0
  prints:
    - {event: replayed, calls: 2, verdicts: 5, changes: 0}
- command: policy replay recordings/roll.jsonl --base standard --exit-code
  exit: 1
  prints:
    - event: difference
      recorded: {interface: selection, decision: start, stage: waiting, rank: 0, baseRank: 1, claims: [<string>]}
    - event: difference
      recorded: {interface: eviction, decision: allow, steps: [release 600]}
