apiVersion: v1
kind: Service
metadata:
  name: bailiff-metrics
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/component: metrics
spec:
  # Each replica is scraped at its own address.
  clusterIP: None
  selector:
    app.kubernetes.io/name: bailiff
  ports:
    - {name: status, port: 8734, targetPort: status}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: status, path: /metrics, interval: 30s}
