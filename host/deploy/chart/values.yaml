# As it stands, Bailiff drains nodes on request by the standard policy. See docs/install.md.

image:
  # Such as registry.example.com/bailiff.
  repository: ""
  # The default is the chart's version.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullSecrets: []

# The contents of bailiff.yaml: see docs/configuration.md. A change restarts no pod.
config:
  version: 1
  policies: []
# Policies of your own, by file name, each in base64. They are put beside bailiff.yaml.
policyFiles: {}
# More flags for `bailiff serve`, such as --max-nodes=3.
extraArgs: []
# More rules for its ClusterRole, such as `list` on a kind that a policy reads.
extraRules: []

# Starts the replacement of a Deployment's pod before the pod goes. Bailiff can then patch any pod.
handover:
  enabled: false
# Drains by the direct route. Bailiff can then delete any pod.
direct:
  enabled: false
# Clears leftover pods away. Bailiff can then delete any pod.
sweep:
  enabled: false
# Lets a policy such as `surge` scale a workload up. Bailiff can then patch any Deployment or StatefulSet.
scale:
  enabled: false

# Checks that every node can be drained, and exports the findings as metrics.
check:
  enabled: false
  every: 15m

# Runs a pod on each node once it is drained. Bailiff can then run a privileged pod on any node.
runPod:
  enabled: false
  until: rebooted
  # The pod's spec. The default reboots a node that runs systemd.
  spec: {}

# Scraping and alerts for the Prometheus Operator, whose CRDs must be installed, and a dashboard for Grafana.
monitoring:
  enabled: false
  # Those by which your Prometheus selects its ServiceMonitors and rules.
  labels: {}

# Puts every eviction outside Bailiff's own namespace to the policies. See docs/webhook.md.
webhook:
  enabled: false
  # Refuses evictions while no replica answers, except in kube-system.
  failClosed: false
  certificate:
    # cert-manager  has cert-manager issue and renew it.
    # chart         makes one for ten years, and keeps it across upgrades.
    # secret        leaves the Secret bailiff-tls to you, and needs caBundle.
    # auto          is cert-manager where that is installed and the chart has made none yet, and otherwise chart.
    source: auto
    # The authority of your own certificate, in PEM.
    caBundle: ""
  # Answers only a client certificate with one of these names, from the authority in `ca.crt` of this ConfigMap.
  clientCA:
    enabled: false
    configMap: bailiff-client-ca
    names: [kube-apiserver]
  # Closes the webhook's port to all but the pods of kube-system and these ranges of addresses.
  apiServerOnly:
    enabled: false
    cidrs: []

# One stands by, to go on within a Lease duration when a drain evicts the leader.
replicas: 2
# This takes IPv4 too. Use 0.0.0.0 where the nodes' kernels have IPv6 turned off.
listenAddress: "[::]"
resources:
  requests: {cpu: 100m, memory: 192Mi}
  # No limit on the processor: throttling would count against a policy's deadline.
  limits: {memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
