{{- if .Values.networkPolicy.enabled }}
{{- range $component, $port := include "farside.ports" . | fromYaml }}
{{- $self := list $ $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "farside.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "farside.selector" $self | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- $gateways := dict "podSelector" (dict "matchLabels" (include "farside.selector" (list $ "gateway") | fromYaml)) }}
    - ports: [{port: grpc}]
      from: {{ append (default list $.Values.networkPolicy.clients) $gateways | toJson }}
    {{- /* An empty list would let everyone in. */}}
    {{- with $.Values.networkPolicy.scrapers }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
