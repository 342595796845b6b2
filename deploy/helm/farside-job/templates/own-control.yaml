{{- if not .Values.control.address }}
# Gives Pod 0 its name.
apiVersion: v1
kind: Service
metadata:
  {{- include "job.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "job.labels" . | nindent 4 }}
{{- if not .Values.control.tokenSecret }}
{{- $name := print .Release.Name "-token" }}
{{- $key := .Values.control.tokenKey }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "job.labels" . | nindent 4 }}
data:
  {{ quote $key }}: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" $key (randAlphaNum 43 | b64enc) }}
{{- end }}
{{- end }}
