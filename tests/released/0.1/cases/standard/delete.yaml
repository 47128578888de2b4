apiVersion: bailiff/v1
kind: Case
command: delete deployment/web --cascade=reap
base: true
expect:
  deployment/web:
    deletion: {decision: proceed, code: reap, steps: [scale-to-zero, await-pods, delete background]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: web}
spec: {replicas: 2, selector: {matchLabels: {app: web}}}
