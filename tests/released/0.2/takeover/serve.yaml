# A server that takes over the objects of cluster.yaml. `config` is its bailiff.yaml, and `pod` its pod.yaml.
config:
  version: 1
  policies:
    - policy: pace
    - policy: zones
      settings: {groupLabel: group, readStatefulSets: false}
    - policy: triggers
      settings: {conditions: [{type: RebootRequired, status: "True"}], maxNodes: 100%}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {namespace: default}
  spec: {containers: [{name: reboot, image: app}]}
run:
  command: >
    serve --listen 127.0.0.1:0 --webhook 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key --config bailiff.yaml
    --run-pod pod.yaml --until rebooted --max-nodes 2 --check-every 1h
  exit: 0
  prints:
    - {event: listening, server: webhook, address: <string>}
    - {event: policies, policies: [{name: pace, digest: <string>}]}
    - {event: leading}
    - {event: object, object: {name: queue-1}, state: waiting, reason: {policy: pace, code: one-at-a-time}}
    - {event: request, node: next, state: acting, reason: {policy: triggers, code: node-condition}}
    - {event: review, object: {kind: Pod, name: west-0}, user: <string>, answer: held, dryRun: false, enforced: true}
    - event: checked
      nodes: {played: 5, drainable: <number>, blocked: <number>, unknown: <number>}
      findings: <number>
      seconds: <number>
    - {event: stopped}

nodes:
  # Nothing reboots a node here, so this one can only finish by its mark.
  back:
    metadata: {labels: {remediation.medik8s.io/exclude-from-remediation: <absent>}, annotations: <absent>}
    spec: {unschedulable: <absent>}
    status: {conditions: [{type: Drained, status: "False", reason: Completed}]}
  held:
    spec: {unschedulable: true}
    status: {conditions: [{type: DrainInProgress, status: "True", reason: Draining}]}
  next:
    spec: {unschedulable: true, taints: <absent>}
    status: {conditions: [{type: Drained, status: "False", reason: Acting}]}

# By the arguments of `kubectl get`.
objects:
  lease/bailiff: {spec: {leaseTransitions: 1}}
  pods --field-selector spec.nodeName=back: {items: []}
  pods -l bailiff/action=true:
    items:
      - metadata: {ownerReferences: [{kind: Node, name: next}]}
        spec:
          nodeName: next
          restartPolicy: Never
          tolerations: [{operator: Exists}]
          containers:
            - env:
                - {name: BAILIFF_NODE, value: next}
                - {name: BAILIFF_ROLL, value: (serve)}
                - {name: BAILIFF_BOOT_ID, value: before}
                - {name: BAILIFF_INTERNAL_IP, value: "192.0.2.1"}
                - {name: BAILIFF_EXTERNAL_IP, value: "198.51.100.1"}
                - {name: BAILIFF_HOSTNAME, value: next.example.com}
                - {name: BAILIFF_PROVIDER_ID, value: "example://next"}
                - {name: BAILIFF_ADDRESSES, value: "192.0.2.1 198.51.100.1 next.example.com"}

# What /review says of these pods, in turn. Only the ledger holds the first two, and a lost one would hold all four.
reviews:
  - {pod: queue-1, allowed: false, code: 429}
  - {pod: west-0, allowed: false, code: 429}
  - {pod: queue-0, allowed: true}
  - {pod: east-1, allowed: true}

# Each answers 200 at the address of --listen.
routes: [/healthz, /readyz, /metrics]

# By the name of their samples, with the labels of some series that must be there.
metrics:
  bailiff_nodes:
    type: gauge
    series:
      - {state: queued}
      - {state: draining}
      - {state: blocked}
      - {state: drained}
      - {state: acting}
      - {state: recovering}
      - {state: uncordoned}
      - {state: failed}
      - {state: withheld}
      - {state: reported}
  bailiff_node_state_seconds: {type: gauge, series: [{node: held, state: draining}]}
  bailiff_triggered_nodes: {type: gauge, series: [{policy: triggers, reason: node-condition, state: acting}]}
  bailiff_breaker_open: {type: gauge, series: [{policy: triggers}]}
  bailiff_blocked_seconds_total: {type: counter, series: [{policy: pace, reason: one-at-a-time}]}
  bailiff_leader: {type: gauge, series: [{}]}
  bailiff_policy_info: {type: gauge, series: [{policy: standard, version: <string>, digest: <string>}]}
  bailiff_reloads_total: {type: counter, series: [{result: success}, {result: failure}]}
  bailiff_last_reload_failed: {type: gauge, series: [{}]}
  bailiff_verdicts_total:
    type: counter
    series:
      - {policy: standard, interface: drain, decision: evict, reason: on-node}
      - {policy: standard, interface: eviction, decision: allow, reason: <string>}
      - {policy: standard, interface: deletion, decision: proceed, reason: own-grace}
      - {policy: standard, interface: selection, decision: start, reason: may-start}
  bailiff_policy_call_seconds_bucket: {type: histogram, series: [{policy: pace, interface: eviction, le: <string>}]}
  bailiff_policy_call_seconds_sum: {type: histogram, series: [{policy: pace, interface: eviction}]}
  bailiff_policy_call_seconds_count: {type: histogram, series: [{policy: pace, interface: eviction}]}
  bailiff_reviews_total: {type: counter, series: [{answer: allowed}, {answer: held}]}
  bailiff_certificate_expiry_timestamp_seconds: {type: gauge, series: [{}]}
  bailiff_findings:
    type: gauge
    series: [{code: no-controller, severity: warning, workload_namespace: default, accepted: "false"}]
  bailiff_checked_nodes: {type: gauge, series: [{outcome: drainable}, {outcome: blocked}, {outcome: unknown}]}
  bailiff_last_check_timestamp_seconds: {type: gauge, series: [{}]}
  bailiff_checks_total: {type: counter, series: [{result: success}, {result: failure}]}
  bailiff_last_check_failed: {type: gauge, series: [{}]}
