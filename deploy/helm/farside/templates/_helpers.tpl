{{/* These take (list $ COMPONENT). */}}

{{- define "farside.name" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,46}$" (first .).Release.Name) }}
{{- fail "the release's name goes into Services' names: begin with a letter, and use no dot and at most 47 characters" }}
{{- end -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "farside.selector" -}}
app.kubernetes.io/name: farside
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "farside.metadata" -}}
name: {{ include "farside.name" . | quote }}
labels:
  {{- include "farside.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{/* These take $. */}}

{{- define "farside.tokenSecret" -}}
{{ .Values.tokens.existingSecret | default (include "farside.name" (list . "tokens")) }}
{{- end }}

{{- define "farside.ports" -}}
control: {grpc: 7400, metrics: 9400}
gateway: {grpc: 7401, metrics: 9401}
{{- end }}
