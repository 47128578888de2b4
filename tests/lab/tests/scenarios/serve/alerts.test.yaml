# For `promtool test rules`, with the `spec` of the component's PrometheusRule as rules.json. A value is a minute.
#
# Each test asks for all that fire, so that it also shows the other alerts to be quiet.
rule_files: [rules.json]
tests:
  - name: a drain is held up, and the others take their time for good reasons
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x90}
      - {series: 'bailiff_node_state_seconds{node="held", state="draining"}', values: 0+60x90}
      - {series: 'bailiff_node_state_seconds{node="refused", state="blocked"}', values: 0+60x69 stale}
      - {series: 'bailiff_node_state_seconds{node="waits", state="queued"}', values: 0+60x90}
      - {series: 'bailiff_node_state_seconds{node="done", state="drained"}', values: 0+60x90}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, node, policy) (ALERTS{alertstate="firing"})', eval_time: 59m}
      - expr: *firing
        eval_time: 62m
        exp_samples:
          - {labels: '{alertname="BailiffDrainBlocked", node="held"}', value: 1}
          - {labels: '{alertname="BailiffDrainBlocked", node="refused"}', value: 1}
      - expr: *firing
        eval_time: 72m
        exp_samples: [{labels: '{alertname="BailiffDrainBlocked", node="held"}', value: 1}]

  - name: a node stays failed or fails again and again, and another fails once
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x30}
      - {series: 'bailiff_node_state_seconds{node="lost", state="failed"}', values: 0+60x30}
      - {series: 'bailiff_node_state_seconds{node="again", state="failed"}', values: 0 stale _x5 0 stale _x5 0 stale}
      - {series: 'bailiff_node_state_seconds{node="once", state="failed"}', values: 0 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="BailiffNodeFailed", node="lost"}', value: 1}
          - {labels: '{alertname="BailiffNodeFailed", node="again"}', value: 1}

  - name: a breaker opens for a moment, and then stays open
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x30}
      - {series: 'bailiff_breaker_open{pod="a", policy="triggers"}', values: 1x2 0x6 1x9 0x10}
      - {series: 'bailiff_breaker_open{pod="b", policy="triggers"}', values: 0x30}
      - {series: 'bailiff_breaker_open{pod="a", policy="standard"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m}
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="BailiffBreakerOpen", policy="triggers"}', value: 1}]
      - {expr: *firing, eval_time: 21m}

  - name: a blocker stays until it is mended, and others pass, are accepted or are only warnings
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x90}
      - {series: 'bailiff_findings{workload_namespace="shop", severity="blocker", accepted="false"}', values: 2x69 stale}
      - {series: 'bailiff_findings{workload_namespace="busy", severity="blocker", accepted="false"}', values: 1x29 stale}
      - {series: 'bailiff_findings{workload_namespace="bank", severity="blocker", accepted="true"}', values: 1x90}
      - {series: 'bailiff_findings{workload_namespace="blog", severity="warning", accepted="false"}', values: 1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m}
      - expr: count by (alertname, workload_namespace) (ALERTS{alertstate="firing"})
        eval_time: 62m
        exp_samples: [{labels: '{alertname="BailiffMaintenanceBlocked", workload_namespace="shop"}', value: 1}]
      - {expr: *firing, eval_time: 72m}

  - name: one check fails, and later all do until the cause is mended
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x120}
      - {series: 'bailiff_last_check_failed{pod="a"}', values: 1x14 0x14 1x74 0x14}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - {expr: *firing, eval_time: 89m}
      - {expr: *firing, eval_time: 92m, exp_samples: [{labels: '{alertname="BailiffCheckFailing"}', value: 1}]}
      - {expr: *firing, eval_time: 107m}

  - name: one replica cannot reload, until the file is mended
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x30}
      - {series: 'bailiff_last_reload_failed{pod="a"}', values: 0x30}
      - {series: 'bailiff_last_reload_failed{pod="b"}', values: 1x19 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 19m, exp_samples: [{labels: '{alertname="BailiffReloadFailing"}', value: 1}]}
      - {expr: *firing, eval_time: 21m}

  - name: the Lease changes hands, is then held by nobody, and at last no replica is left
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{job="bailiff", pod="a"}', values: 1x4 0x24 stale}
      - {series: 'bailiff_leader{job="bailiff", pod="b"}', values: 0x5 1x8 0x14 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 14m}
      - {expr: *firing, eval_time: 21m, exp_samples: &leaderless [{labels: '{alertname="BailiffNoLeader"}', value: 1}]}
      - {expr: *firing, eval_time: 36m, exp_samples: *leaderless}

  - name: a certificate has 14 days and 10 minutes left and is renewed after 40, and another server has none
    interval: 1m
    input_series:
      - {series: 'bailiff_leader{pod="a"}', values: 1x50}
      - {series: 'bailiff_certificate_expiry_timestamp_seconds{job="reviews"}', values: 1210200x39 7776000x10}
      - {series: 'bailiff_certificate_expiry_timestamp_seconds{job="drains"}', values: 0x50}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="BailiffCertificateExpiring"}', value: 1}]}
      - {expr: *firing, eval_time: 41m}
