# The components that a kustomization may name.
components: [api-server-only, cert-manager, check, client-ca, direct, fail-closed, handover, monitoring, run-pod, scale,
  sweep, webhook]

# Every value of the chart. Its schema refuses one that it does not know.
values:
  image: {repository: localhost/bailiff, tag: v1, digest: "", pullSecrets: [registry]}
  config: {version: 1, policies: [{policy: pace}]}
  policyFiles: {own.wasm: AGFzbQ==}
  extraArgs: [--max-nodes=3]
  extraRules: [{apiGroups: [example.com], resources: [widgets], verbs: [list]}]
  handover: {enabled: true}
  direct: {enabled: true}
  sweep: {enabled: true}
  scale: {enabled: true}
  check: {enabled: true, every: 1h}
  runPod: {enabled: true, until: exit, spec: {containers: [{name: patch, image: app}]}}
  monitoring: {enabled: true, labels: {release: prometheus}}
  webhook:
    enabled: true
    failClosed: true
    certificate: {source: cert-manager, caBundle: ""}
    clientCA: {enabled: true, configMap: authority, names: [apiserver]}
    apiServerOnly: {enabled: true, cidrs: [192.0.2.0/24]}
  replicas: 3
  listenAddress: "0.0.0.0"
  resources: {limits: {memory: 2Gi}}
  priorityClassName: urgent
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: {podAntiAffinity: {}}
  podLabels: {team: platform}
  podAnnotations: {owner: platform}

# What those give: the names that patches, roles and alert routes use, and the selector, which no upgrade can change.
renders:
  - kind: Deployment
    metadata: {namespace: bailiff, name: bailiff}
    spec:
      replicas: 3
      selector: {matchLabels: {app.kubernetes.io/name: bailiff}}
      template:
        metadata: {labels: {team: platform}, annotations: {owner: platform}}
        spec:
          serviceAccountName: bailiff
          imagePullSecrets: [{name: registry}]
          priorityClassName: urgent
          nodeSelector: {pool: system}
          tolerations: [{key: system}]
          containers:
            - name: bailiff
              image: localhost/bailiff:v1
              args: [serve, --max-nodes=3]
              ports: [{name: webhook, containerPort: 8443}, {name: status, containerPort: 8734}]
              resources: {limits: {memory: 2Gi}}
  - {kind: ConfigMap, metadata: {name: bailiff}, data: {bailiff.yaml: <string>}, binaryData: {own.wasm: AGFzbQ==}}
  - {kind: ClusterRole, rules: [{apiGroups: [example.com], resources: [widgets], verbs: [list]}]}
  - {kind: Namespace, metadata: {name: bailiff-actions}}
  - {kind: Service, metadata: {name: bailiff}, spec: {ports: [{port: 443}]}}
  - {kind: Service, metadata: {name: bailiff-metrics}, spec: {ports: [{port: 8734}]}}
  - {kind: Certificate, spec: {secretName: bailiff-tls}}
  - kind: ValidatingWebhookConfiguration
    metadata: {name: bailiff, labels: {app.kubernetes.io/name: bailiff}}
    webhooks: [{failurePolicy: Fail, clientConfig: {service: {name: bailiff, path: /review}}}]
  - kind: PrometheusRule
    metadata: {labels: {release: prometheus}}
    spec:
      groups:
        - rules:
            - {alert: BailiffDrainBlocked}
            - {alert: BailiffNodeFailed}
            - {alert: BailiffBreakerOpen}
            - {alert: BailiffMaintenanceBlocked}
            - {alert: BailiffCheckFailing}
            - {alert: BailiffReloadFailing}
            - {alert: BailiffNoLeader}
            - {alert: BailiffCertificateExpiring}
