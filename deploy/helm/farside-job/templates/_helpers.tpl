{{- define "job.labels" -}}
app.kubernetes.io/name: farside-job
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "job.metadata" -}}
name: {{ quote .Release.Name }}
labels:
  {{- include "job.labels" . | nindent 2 }}
{{- end }}
