{{- /* The certificate and the registration share a file, since a new authority can be made only once. */ -}}
{{- if .Values.webhook.enabled }}
{{- $namespace := .Release.Namespace }}
{{- $host := printf "bailiff.%s.svc" $namespace }}
{{- $objects := include "bailiff.shared" (list . "components/webhook/registration.yaml") | fromJsonArray }}
{{- $registration := last $objects }}
{{- $webhook := first $registration.webhooks }}
{{- $_ := set $webhook.clientConfig.service "namespace" $namespace }}

{{- $source := include "bailiff.certificateSource" . }}
{{- if eq $source "cert-manager" }}
  {{- range include "bailiff.shared" (list . "components/cert-manager/certificates.yaml") | fromJsonArray }}
    {{- if .spec.dnsNames }}
      {{- $_ := set .spec "dnsNames" (list $host) }}
    {{- end }}
    {{- $objects = append $objects . }}
  {{- end }}
  {{- $injection := dict "cert-manager.io/inject-ca-from" (print $namespace "/bailiff") }}
  {{- $_ := set $registration.metadata "annotations" $injection }}
{{- else if eq $source "secret" }}
  {{- $missing := "set webhook.certificate.caBundle to the authority of the Secret bailiff-tls" }}
  {{- $_ := set $webhook.clientConfig "caBundle" (required $missing .Values.webhook.certificate.caBundle | b64enc) }}
{{- else }}
  {{- $data := include "bailiff.keptCertificate" . | fromJson }}
  {{- if not $data }}
    {{- $days := 3650 }}
    {{- $authority := genCA "bailiff-authority" $days }}
    {{- $issued := genSignedCert "bailiff" nil (list $host) $days $authority }}
    {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
  {{- end }}
  {{- $_ := set $webhook.clientConfig "caBundle" (get $data "ca.crt") -}}
apiVersion: v1
kind: Secret
metadata:
  name: bailiff-tls
  {{- include "bailiff.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- /* What Bailiff needs in order to come back can always be moved: see kustomize/components/fail-closed. */}}
{{- $unreviewed := list $namespace }}
{{- if .Values.webhook.failClosed }}
  {{- if ne $namespace "kube-system" }}
    {{- $system := set (deepCopy $webhook) "name" (print "system." $webhook.name) }}
    {{- $_ := set (first $system.namespaceSelector.matchExpressions) "operator" "In" }}
    {{- $_ := set (first $system.namespaceSelector.matchExpressions) "values" (list "kube-system") }}
    {{- $_ := set $registration "webhooks" (list $webhook $system) }}
    {{- $unreviewed = append $unreviewed "kube-system" }}
  {{- end }}
  {{- $_ := set $webhook "failurePolicy" "Fail" }}
{{- end }}
{{- $_ := set (first $webhook.namespaceSelector.matchExpressions) "values" $unreviewed }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
