{{- $files := list "base/rights.yaml" }}
{{- range $switch := list "check" "direct" "handover" "runPod" "scale" "sweep" "webhook" }}
  {{- if (get $.Values $switch).enabled }}
    {{- $files = append $files (print "components/" (kebabcase $switch) "/rights.yaml") }}
  {{- end }}
{{- end }}

{{- range $file := $files }}
{{- range $object := include "bailiff.shared" (list $ $file) | fromJsonArray }}
  {{- $name := print .kind "/" .metadata.name }}
  {{- if eq $name "ClusterRole/bailiff" }}
    {{- $_ := set $object "rules" (concat .rules $.Values.extraRules) }}
  {{- else if and (eq $name "ClusterRole/bailiff-webhook") $.Values.webhook.clientCA.enabled }}
    {{- /* A caller that has been verified is believed. */}}
    {{- range $rule := .rules }}
      {{- if has "subjectaccessreviews" $rule.resources }}
        {{- $_ := set $object "rules" (without $object.rules $rule) }}
      {{- end }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
