{{- /* kustomize/base/deployment.yaml gives the reasons for what is fixed here. */ -}}
{{- $webhook := .Values.webhook }}
{{- $checksClients := and $webhook.enabled $webhook.clientCA.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bailiff
  {{- include "bailiff.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "bailiff.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "bailiff.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: bailiff
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "bailiff.selector" . | nindent 14 }}
      containers:
        - name: bailiff
          image: {{ include "bailiff.image" . | quote }}
          args:
            - serve
            - --config=/etc/bailiff/config/bailiff.yaml
            - "--listen={{ .Values.listenAddress }}:8734"
            - --output=json
            {{- if .Values.check.enabled }}
            - --check-every={{ .Values.check.every }}
            {{- end }}
            {{- if .Values.direct.enabled }}
            - --via=direct
            {{- end }}
            {{- if .Values.handover.enabled }}
            - --handover
            {{- end }}
            {{- if .Values.runPod.enabled }}
            - --run-pod=/etc/bailiff/action/pod.yaml
            - --until={{ .Values.runPod.until }}
            {{- end }}
            {{- if .Values.scale.enabled }}
            - --allow=scale
            {{- end }}
            {{- if .Values.sweep.enabled }}
            - --sweep
            {{- end }}
            {{- if $webhook.enabled }}
            - "--webhook={{ .Values.listenAddress }}:8443"
            - --tls-cert=/etc/bailiff/tls/tls.crt
            - --tls-key=/etc/bailiff/tls/tls.key
            {{- end }}
            {{- if $checksClients }}
            - --client-ca=/etc/bailiff/client-ca/ca.crt
            {{- range $webhook.clientCA.names }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: BAILIFF_CACHE_DIR, value: /dev/shm/bailiff}
          ports:
            {{- if $webhook.enabled }}
            - {name: webhook, containerPort: 8443}
            {{- end }}
            - {name: status, containerPort: 8734}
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
          {{- if $webhook.enabled }}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/bailiff/config, readOnly: true}
            {{- if .Values.runPod.enabled }}
            - {name: action, mountPath: /etc/bailiff/action, readOnly: true}
            {{- end }}
            {{- if $webhook.enabled }}
            - {name: tls, mountPath: /etc/bailiff/tls, readOnly: true}
            {{- end }}
            {{- if $checksClients }}
            - {name: client-ca, mountPath: /etc/bailiff/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: bailiff}
        {{- if .Values.runPod.enabled }}
        - name: action
          configMap: {name: {{ include "bailiff.actionName" . }}}
        {{- end }}
        {{- if $webhook.enabled }}
        - name: tls
          secret: {secretName: bailiff-tls}
        {{- end }}
        {{- if $checksClients }}
        - name: client-ca
          configMap: {name: {{ quote $webhook.clientCA.configMap }}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bailiff
  {{- include "bailiff.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "bailiff.selector" . | nindent 6 }}
