{{- if .Values.monitoring.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: bailiff-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bailiff.labels" . | nindent 4 }}
    # What Grafana's sidecar looks for.
    grafana_dashboard: "1"
data:
  bailiff.json: {{ .Files.Get "kustomize/components/monitoring/dashboard.json" | quote }}
{{- range $file := list "scraping.yaml" "alerts.yaml" }}
{{- range include "bailiff.shared" (list $ (print "components/monitoring/" $file)) | fromJsonArray }}
  {{- $_ := merge .metadata.labels $.Values.monitoring.labels }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
