apiVersion: v1
kind: Namespace
metadata:
  name: bailiff
  labels:
    pod-security.kubernetes.io/enforce: restricted
