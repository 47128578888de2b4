apiVersion: apps/v1
kind: Deployment
metadata:
  name: bailiff
  namespace: bailiff
spec:
  # One stands by, to go on within a Lease duration when a drain evicts the leader.
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bailiff
    spec:
      serviceAccountName: bailiff
      # It names no user, since OpenShift assigns its own and refuses any other. Elsewhere the image's applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: bailiff
      containers:
        - name: bailiff
          image: bailiff
          args:
            - serve
            - --config=/etc/bailiff/config/bailiff.yaml
            # IPv4 too.
            - "--listen=[::]:8734"
            - --output=json
          env:
            # Writable with no volume. An emptyDir would block any drain that lacks --delete-emptydir-data.
            - name: BAILIFF_CACHE_DIR
              value: /dev/shm/bailiff
          ports:
            - {name: status, containerPort: 8734}
          # The policies are compiled first, which takes a while on a busy node.
          startupProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 2
          # So that `kubectl describe` says why it could not start.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            # No limit on the processor: throttling would count against a policy's deadline.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder, since a subPath never sees a change.
            - {name: config, mountPath: /etc/bailiff/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: bailiff}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bailiff
  namespace: bailiff
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
