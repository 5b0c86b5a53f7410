{{- if and .Values.gateway.enabled (not .Values.natsOnly) -}}
# The state key lets approvers read and edit a paused call.
{{ include "hookrail.deployment" (dict "root" . "name" "gateway" "user" "gateway" "values" .Values.gateway "http" true
  "args" (list "gateway" "--http=0.0.0.0:8080" "--tokens=/run/tokens/tokens.yaml")
  "secretEnv" (dict "HOOKRAIL_STATE_KEY" (list .Values.secrets.env "HOOKRAIL_STATE_KEY"))
  "secrets" (dict "tokens" (list .Values.secrets.tokens "tokens.yaml"))) }}
{{- end }}
