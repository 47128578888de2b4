# Every key of the file, every grant, and every setting of the shipped policies.
version: 1
base:
  policy: standard
  settings: {detachTimeoutSeconds: 600, quarantineSeconds: 60}
policies:
  - policy: annotations
    settings: {karpenter: true, clusterAutoscaler: false, clusterApi: true}
  - policy: order
    settings:
      rules:
        - {name: mail, action: evict, wave: -1, graceSeconds: 5, match: {podSelector: {matchLabels: {app: mailer}}}}
        - {name: batch, action: wait, match: {namespaces: [batch]}}
        - {name: agents, action: leave, daemonSets: true}
  - policy: pace
    settings:
      minReadySeconds: 30
      match:
        namespaces: [batch]
        namespaceSelector: {matchLabels: {team: data}}
        podSelector: {matchExpressions: [{key: app, operator: Exists}]}
        nodeSelector: {matchExpressions: [{key: pool, operator: NotIn, values: [spot]}]}
  - policy: surge
    settings: {match: {namespaces: [batch]}}
  - policy: windows
    settings:
      timeZone: Europe/Berlin
      windows:
        - {days: [Sat, Sun], start: "22:00", end: "04:00", timeZone: UTC, match: {namespaces: [batch]}}
      freezes:
        - {name: year-end, start: "2025-12-20T18:00", end: "2026-01-04", timeZone: UTC, match: {namespaces: [shop]}}
  - policy: zones
    settings: {groupLabel: rollout-group, zoneLabel: topology.kubernetes.io/zone, readStatefulSets: true}
  - policy: cel
    settings:
      rules:
        - name: primary
          when: operation == 'drain' && node != null && pod.metadata.name == 'db-0'
          action: deny
          message: it is the primary
          remedy: switch over first
allow: [bypass-budget, bypass-admission, shorten-grace, force-delete, scale, remove-finalizers, read=StatefulSet]
