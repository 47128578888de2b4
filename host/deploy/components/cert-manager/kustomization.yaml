# Has cert-manager issue and renew the certificate of ../webhook, which must be listed before this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
patches:
  - patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: bailiff
        annotations:
          cert-manager.io/inject-ca-from: bailiff/bailiff
