{{- if and .Values.tls.verifyClients (not .Values.tls.secret) }}
{{- fail "tls.verifyClients needs tls.secret" }}
{{- end }}
{{- range $component, $port := include "farside.ports" . | fromYaml }}
{{- $self := list $ $component }}
{{- $own := get $.Values $component }}
{{- $history := dig "history" "enabled" false $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "farside.metadata" $self | nindent 2 }}
spec:
  {{- if eq $component "control" }}
  # Two at once would each get some of a job's hosts. Running jobs do not need it meanwhile.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "farside.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "farside.selector" $self | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Or each start would open the history to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $component }}
          image: {{ print $.Values.image.repository ":" ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command:
            - farside
            - {{ $component }}
            - --listen=0.0.0.0:{{ $port.grpc }}
            - --metrics=0.0.0.0:{{ $port.metrics }}
            - --token-file=/etc/farside/secret/tokens
            {{- if eq $component "gateway" }}
            - --control={{ include "farside.name" (list $ "control") }}:7400
            {{- end }}
            {{- if $history }}
            - --state-dir=/var/lib/farside
            {{- end }}
            {{- if $.Values.tls.secret }}
            - --tls-cert=/etc/farside/tls/tls.crt
            - --tls-key=/etc/farside/tls/tls.key
            - --tls-ca=/etc/farside/tls/ca.crt
            - --tls-clients={{ ternary "verify" "any" $.Values.tls.verifyClients }}
            {{- end }}
          env: {{ toJson $own.env }}
          ports:
            - {name: grpc, containerPort: {{ $port.grpc }}}
            - {name: metrics, containerPort: {{ $port.metrics }}}
          {{- range $probe, $timing := dict "startup" (list 1 120) "readiness" (list 10 3) "liveness" (list 10 6) }}
          {{ $probe }}Probe:
            grpc: {port: {{ $port.grpc }}}
            periodSeconds: {{ first $timing }}
            failureThreshold: {{ last $timing }}
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson $own.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tokens, mountPath: /etc/farside/secret, readOnly: true}
            {{- if $.Values.tls.secret }}
            - {name: tls, mountPath: /etc/farside/tls, readOnly: true}
            {{- end }}
            {{- if $history }}
            - {name: history, mountPath: /var/lib/farside}
            {{- end }}
      volumes:
        - name: tokens
          secret:
            secretName: {{ include "farside.tokenSecret" $ | quote }}
            items: [{key: tokens, path: tokens}]
        {{- with $.Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if $history }}
        - name: history
          persistentVolumeClaim: {claimName: {{ include "farside.name" (list $ "history") | quote }}}
        {{- end }}
{{- end }}
