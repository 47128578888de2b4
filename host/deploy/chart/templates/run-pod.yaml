{{- if .Values.runPod.enabled -}}
{{ include "bailiff.shared" (list . "components/run-pod/namespace.yaml") | fromJsonArray | first | toYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bailiff.actionName" . }}
  {{- include "bailiff.metadata" . | nindent 2 }}
data:
  pod.yaml: |
    {{- include "bailiff.action" . | nindent 4 }}
{{- end }}
