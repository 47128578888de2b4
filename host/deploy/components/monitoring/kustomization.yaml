# Scraping and alerts for the Prometheus Operator, whose CRDs must be installed, and a dashboard for Grafana.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scraping.yaml
  - alerts.yaml
configMapGenerator:
  - name: bailiff-dashboard
    namespace: bailiff
    files: [bailiff.json=dashboard.json]
    options:
      # Under a new name, Grafana would be given the dashboard twice.
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: bailiff
        # What Grafana's sidecar looks for.
        grafana_dashboard: "1"
