{{- if .Values.webhook.enabled }}
{{- $policy := include "bailiff.shared" (list . "components/webhook/network-policy.yaml") | fromJsonArray | first }}
{{- if .Values.webhook.apiServerOnly.enabled }}
  {{- $system := dict "matchLabels" (dict "kubernetes.io/metadata.name" "kube-system") }}
  {{- $peers := list (dict "namespaceSelector" $system) }}
  {{- range .Values.webhook.apiServerOnly.cidrs }}
    {{- $peers = append $peers (dict "ipBlock" (dict "cidr" .)) }}
  {{- end }}
  {{- $_ := set (first $policy.spec.ingress) "from" $peers }}
{{- end }}
{{- toYaml $policy }}
{{- end }}
