{{- if not .Values.tokens.existingSecret }}
{{- $kept := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (include "farside.tokenSecret" .)) }}
{{- $token := dict }}
{{- range list "admin" "job" "read" "write" }}
{{- $_ := set $token . (get $kept . | b64dec | default (randAlphaNum 43)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "farside.metadata" (list . "tokens") | nindent 2 }}
data:
  {{- range $name, $value := $token }}
  {{ $name }}: {{ b64enc $value }}
  {{- end }}
  {{- /* Lines that an operator has added stay too. */}}
  tokens: {{ get $kept "tokens" | default (list
    (print $token.admin " name=admin")
    (print $token.job " name=job scopes=join")
    (print $token.read " name=read scopes=read")
    (print $token.write " name=write scopes=read,write")
    "" | join "\n" | b64enc) }}
{{- end }}
