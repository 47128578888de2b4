apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bailiff
  policyTypes: [Ingress]
  ingress:
    # No peer means the API server on every cluster, and a wrong one would switch the webhook off unnoticed.
    # ../api-server-only narrows this rule.
    - ports:
        - {port: 8443, protocol: TCP}
    # Probes and Prometheus.
    - ports:
        - {port: 8734, protocol: TCP}
