# Puts every eviction to the policies. It needs the Secret `bailiff-tls`, and that certificate's authority in
# the registration's `caBundle`: add ../cert-manager, or see docs/webhook.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
  - registration.yaml
  - network-policy.yaml
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook=[::]:8443"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/etc/bailiff/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/etc/bailiff/tls/tls.key}
  - path: deployment.yaml
