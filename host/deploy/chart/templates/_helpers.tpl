{{/* Names are fixed, since a cluster has room for one Bailiff: a second would drain the same nodes. */}}
{{- define "bailiff.selector" -}}
app.kubernetes.io/name: bailiff
{{- end }}

{{- define "bailiff.labels" -}}
{{ include "bailiff.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "bailiff.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "bailiff.labels" . | nindent 2 }}
{{- end }}

{{/*
The objects of a file of the kustomize manifests, as a JSON array, with the release's namespace and labels.
Rights, alerts and all else that needs no template are thus written once. Takes (list $ PATH).
*/}}
{{- define "bailiff.shared" -}}
{{- $root := first . }}
{{- $path := print "kustomize/" (last .) }}
{{- $text := $root.Files.Get $path }}
{{- if not $text }}
  {{- fail (print "the chart lacks " $path ", to which a symbolic link should lead") }}
{{- end }}
{{- $objects := list }}
{{- range splitList "\n---\n" $text }}
  {{- $object := fromYaml . }}
  {{- range append ($object.subjects | default list) $object.metadata }}
    {{- if eq (.namespace | default "") "bailiff" }}
      {{- $_ := set . "namespace" $root.Release.Namespace }}
    {{- end }}
  {{- end }}
  {{- $_ := merge $object.metadata (dict "labels" (include "bailiff.labels" $root | fromYaml)) }}
  {{- $objects = append $objects $object }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{- define "bailiff.image" -}}
{{- $repository := required "set image.repository to where you have pushed Bailiff's image" .Values.image.repository }}
{{- if .Values.image.digest }}
  {{- print $repository "@" .Values.image.digest }}
{{- else }}
  {{- print $repository ":" (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* The pod of `--run-pod`. */}}
{{- define "bailiff.action" -}}
{{- $pod := .Files.Get "kustomize/components/run-pod/pod.yaml" | fromYaml }}
{{- set $pod "spec" (.Values.runPod.spec | default $pod.spec) | toYaml }}
{{- end }}

{{/* The pod is read at the start, so a change has to restart Bailiff. The hash in the name does that. */}}
{{- define "bailiff.actionName" -}}
bailiff-action-{{ include "bailiff.action" . | sha256sum | trunc 10 }}
{{- end }}

{{/* The data of the Secret that an earlier revision made, as JSON. `helm template` never finds one. */}}
{{- define "bailiff.keptCertificate" -}}
{{- $secret := lookup "v1" "Secret" .Release.Namespace "bailiff-tls" }}
{{- $isOwn := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret) .Release.Name }}
{{- ternary $secret.data dict $isOwn | toJson }}
{{- end }}

{{/* Never `auto`. Installing cert-manager later does not take a working certificate away. */}}
{{- define "bailiff.certificateSource" -}}
{{- $isKept := include "bailiff.keptCertificate" . | fromJson }}
{{- if ne .Values.webhook.certificate.source "auto" }}
  {{- .Values.webhook.certificate.source }}
{{- else if and (.Capabilities.APIVersions.Has "cert-manager.io/v1") (not $isKept) -}}
  cert-manager
{{- else -}}
  chart
{{- end }}
{{- end }}
