# `spec` is also a rule file for a Prometheus that has no operator.
#
# Only the leader knows of nodes. Those alerts name no pod, so that they stay the same when another takes over.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  groups:
    - name: bailiff
      rules:
        # A drain that a budget or a policy holds is `draining`. One that waits for its window is `queued`.
        - alert: BailiffDrainBlocked
          expr: max by (namespace, job, node) (bailiff_node_state_seconds{state=~"draining|blocked"}) > 3600
          labels: {severity: warning}
          annotations:
            summary: A drain has been held up for over an hour.
            description: >-
              The drain of node {{ $labels.node }} has been held up for {{ $value | humanizeDuration }}.
              `kubectl describe node {{ $labels.node }}` names the pods and what they wait for.

        # A drain that has failed is tried again, so the range bridges the tries. One failure alone is over sooner.
        - alert: BailiffNodeFailed
          expr: max by (namespace, job, node) (present_over_time(bailiff_node_state_seconds{state="failed"}[10m]))
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A node's drain keeps failing, or the node has not come back from its action.
            description: >-
              Node {{ $labels.node }} has failed, and other nodes may be waiting for it.
              `kubectl describe node {{ $labels.node }}` says what is missing.

        - alert: BailiffBreakerOpen
          expr: max by (namespace, job, policy) (bailiff_breaker_open) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A policy holds drains back, as when too many nodes are sick.
            description: >-
              Policy {{ $labels.policy }} leaves nodes in service that it has cause to drain.
              `kubectl get events --field-selector reason=DrainWithheld` names them and says why.

        # The hour lets a rollout or a crash pass, which closes a budget only for a while.
        - alert: BailiffMaintenanceBlocked
          expr: >-
            max by (namespace, job, workload_namespace, code)
            (bailiff_findings{severity="blocker", accepted="false"}) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A workload would block the next drain of its node.
            description: >-
              Namespace {{ $labels.workload_namespace }} has the finding {{ $labels.code }}.
              `bailiff check --group-by namespace` names the workload and the change that mends it.

        - alert: BailiffCheckFailing
          expr: max by (namespace, job) (bailiff_last_check_failed) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Bailiff cannot check whether the nodes can be drained.
            description: The findings that it shows are out of date. The leader's log names the cause.

        - alert: BailiffReloadFailing
          expr: max by (namespace, job) (bailiff_last_reload_failed) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Bailiff cannot load its changed policies.
            description: >-
              The earlier policies are still in force, and a replica that restarts will not come up.
              The log names the mistake.

        - alert: BailiffNoLeader
          expr: max by (namespace, job) (bailiff_leader) == 0 or absent(bailiff_leader)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of Bailiff holds the Lease.
            description: >-
              No node is being drained or put back in service, or else no replica is being scraped.
              Look at the pods and their logs.

        - alert: BailiffCertificateExpiring
          expr: min by (namespace, job) (bailiff_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate ends in less than 14 days.
            description: >-
              It has {{ $value | humanizeDuration }} left, after which the API server cannot have evictions reviewed.
              Renew the Secret bailiff-tls.
