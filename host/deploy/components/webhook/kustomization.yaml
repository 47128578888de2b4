# Puts every eviction to the policies. It needs the Secret `bailiff-tls`, and that certificate's authority in
# the registration's `caBundle`: add ../cert-manager, or see docs/serving.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
  - registration.yaml
replicas:
  # Claims are counted in one process, so each further replica could let another pod past `pace` or `zones`.
  # The price is that evictions go unreviewed while this one is down. With neither policy, run two.
  - {name: bailiff, count: 1}
patches:
  - target: {kind: Deployment, name: bailiff}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook=0.0.0.0:8443"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/etc/bailiff/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/etc/bailiff/tls/tls.key}
  - path: deployment.yaml
