# The authority outlives the certificate. Were that self-signed, the API server would distrust the old one as
# soon as it was renewed, and evictions would go unreviewed until the new one reached the pod.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bailiff-self-signed
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bailiff-authority
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  isCA: true
  commonName: bailiff-authority
  duration: 87600h
  secretName: bailiff-authority
  issuerRef: {name: bailiff-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  ca: {secretName: bailiff-authority}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bailiff
  namespace: bailiff
  labels:
    app.kubernetes.io/name: bailiff
spec:
  dnsNames: [bailiff.bailiff.svc]
  secretName: bailiff-tls
  issuerRef: {name: bailiff}
