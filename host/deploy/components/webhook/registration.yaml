apiVersion: v1
kind: Service
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    app.kubernetes.io/name: bailiff
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: bailiff
  labels:
    app.kubernetes.io/name: bailiff
webhooks:
  - name: evictions.bailiff.svc
    clientConfig:
      service: {name: bailiff, namespace: bailiff, port: 443, path: /review}
    rules:
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
    # Bailiff can always be moved.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [bailiff]}
    # Its outage must not stop every drain in the cluster. Budgets hold without it. See ../fail-closed.
    failurePolicy: Ignore
    # An approval holds the pod's claims.
    sideEffects: NoneOnDryRun
    # Longer than the 3 s after which it refuses by itself, since a timeout would let the pod go.
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
