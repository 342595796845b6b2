{{- with .Values.control.history }}
{{- if .enabled }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "farside.metadata" (list $ "history") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .size }}}
{{- end }}
{{- end }}
