{{- range $component, $port := include "farside.ports" . | fromYaml }}
{{- $self := list $ $component }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "farside.metadata" $self | nindent 2 }}
spec:
  type: {{ dig "serviceType" "ClusterIP" (get $.Values $component) }}
  selector:
    {{- include "farside.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $port.grpc }}, appProtocol: grpc}
---
# Apart, so that a gateway that is opened to the outside keeps its metrics inside.
apiVersion: v1
kind: Service
metadata:
  {{- include "farside.metadata" (list $ (print $component "-metrics")) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "farside.selector" $self | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $port.metrics }}}
{{- end }}
