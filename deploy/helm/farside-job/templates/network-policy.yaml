{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $pods := dict "matchLabels" (include "job.labels" $ | fromYaml) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "job.metadata" $ | nindent 2 }}
spec:
  podSelector: {{ toJson $pods }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ append (default list .gateways) (dict "podSelector" $pods) | toJson }}
    {{- /* An empty list would let everyone in. */}}
    {{- if and .clients (not $.Values.control.address) }}
    - ports: [{port: 7400}, {port: 7401}]
      from: {{ toJson .clients }}
    {{- end }}
    {{- with .scrapers }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
