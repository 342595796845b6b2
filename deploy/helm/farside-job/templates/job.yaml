{{- $name := .Release.Name }}
{{- $embedded := empty .Values.control.address }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" $name) }}{{ fail "the release's name goes into host names: begin with a letter, and use no dot" }}{{ end }}
{{- if not .Values.command }}{{ fail "set command to the program and its arguments" }}{{ end }}
{{- if not (or $embedded .Values.control.tokenSecret) }}{{ fail "control.address needs control.tokenSecret" }}{{ end }}
{{- if and .Values.retries .Values.replacements }}{{ fail "set retries or replacements, and not both" }}{{ end }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "job.metadata" . | nindent 2 }}
spec:
  completionMode: Indexed
  completions: {{ .Values.pods }}
  parallelism: {{ .Values.pods }}
  # A failure before finish() ends every Pod, so each index counts the same attempts. With a limit
  # for the whole Job, Kubernetes would delete the other Pods, and their logs, at the first failure.
  backoffLimitPerIndex: {{ max .Values.retries .Values.replacements }}
  podReplacementPolicy: Failed
  template:
    metadata:
      labels:
        {{- include "job.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      subdomain: {{ quote $name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "job.labels" . | nindent 14 }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: ranks
          image: {{ required "set image to one with farside and your program" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command:
            - farside
            - run
            - --job={{ $name }}
            - --hosts={{ .Values.pods }}
            - --ranks={{ .Values.ranksPerPod }}
            - {{ print "--join-timeout=" .Values.joinTimeout | quote }}
            - --metrics=0.0.0.0:9402
            # Pods that share a node's cores would all choose the same ones.
            - --bind=none
            {{- if $embedded }}
            - --control={{ $name }}-0.{{ $name }}:7400
            - --embed-control
            - --gateway=0.0.0.0:7401
            {{- else }}
            - {{ print "--control=" .Values.control.address | quote }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-ca=/etc/farside/tls/ca.crt
            {{- if or $embedded .Values.tls.showCertificate }}
            - --tls-cert=/etc/farside/tls/tls.crt
            - --tls-key=/etc/farside/tls/tls.key
            {{- end }}
            {{- end }}
            - --
            {{- /* Kubernetes would expand $(NAME), and Helm would write 1000000 as 1e+06. */}}
            {{- range .Values.command }}
            - {{ ternary . (toJson .) (kindIs "string" .) | replace "$" "$$" | toJson }}
            {{- end }}
          env:
            - name: FARSIDE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.control.tokenSecret | default (print $name "-token") | quote }}
                  key: {{ quote .Values.control.tokenKey }}
            # For the job's record in the history.
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: metrics, containerPort: 9402}]
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if .Values.tls.secret }}
            - {name: farside-tls, mountPath: /etc/farside/tls, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with .Values.tls.secret }}
        - {name: farside-tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
