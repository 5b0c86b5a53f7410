{{- if not .Values.natsOnly -}}
# Metrics, observers and the sealer. Each replica serves the whole metrics, and one at a time runs each observer.
{{ include "hookrail.deployment" (dict "root" . "name" "consumer" "user" "consumer" "values" .Values.consumer "config" true
  "args" (list "consume" "--config=/etc/hookrail/hookrail.yaml" "--http=0.0.0.0:8080" "--seal-key=/run/seal/seal.key")
  "secrets" (dict "seal" (list .Values.secrets.seal "seal.key"))) }}
{{- end }}
