{{- $own := .Values.monitoring }}
{{- if $own.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "farside.name" (list . "services") | quote }}
  labels: {{ toJson $own.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: farside
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    - port: metrics
      {{- with $own.tokenKey }}
      authorization:
        credentials: {name: {{ include "farside.tokenSecret" $ | quote }}, key: {{ quote . }}}
      {{- end }}
{{- end }}
{{- if $own.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "farside.name" (list . "jobs") | quote }}
  labels: {{ toJson $own.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: farside-job
  podMetricsEndpoints: [{port: metrics}]
{{- end }}
{{- if $own.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "farside.name" (list . "alerts") | quote }}
  labels: {{ toJson $own.labels }}
spec:
  {{- /* Another namespace's service must not stand in for this one. */}}
  {{- $ours := printf "role=\"control\",namespace=%q" .Release.Namespace }}
  {{- .Files.Get "alerts.yml" | replace "role=\"control\"" $ours | nindent 2 }}
{{- end }}
{{- if $own.dashboards }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "farside.name" (list $ (print "dashboard-" (base $path | trimSuffix ".json"))) | quote }}
  labels: {{ toJson $own.dashboardLabels }}
data:
  farside-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
