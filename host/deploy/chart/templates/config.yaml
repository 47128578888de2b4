apiVersion: v1
kind: ConfigMap
metadata:
  name: bailiff
  {{- include "bailiff.metadata" . | nindent 2 }}
data:
  bailiff.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- with .Values.policyFiles }}
binaryData:
  {{- range $name, $contents := . }}
  {{ $name | quote }}: {{ nospace $contents | quote }}
  {{- end }}
{{- end }}
