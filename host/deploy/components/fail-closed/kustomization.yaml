# Refuses evictions while no replica of ../webhook answers. That must be listed before this.
#
# What Bailiff needs in order to come back can always be moved: its own namespace is never reviewed, and
# kube-system has a registration of its own, which still fails open.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ValidatingWebhookConfiguration, name: bailiff}
    patch: |
      - {op: copy, from: /webhooks/0, path: /webhooks/1}
      - {op: replace, path: /webhooks/1/name, value: system.evictions.bailiff.svc}
      - op: replace
        path: /webhooks/1/namespaceSelector/matchExpressions/0
        value: {key: kubernetes.io/metadata.name, operator: In, values: [kube-system]}
      - {op: add, path: /webhooks/0/namespaceSelector/matchExpressions/0/values/-, value: kube-system}
      - {op: replace, path: /webhooks/0/failurePolicy, value: Fail}
