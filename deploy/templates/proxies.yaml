{{- if not .Values.natsOnly -}}
{{- range $name, $proxy := .Values.proxies }}
{{- $secretEnv := dict }}
{{- with $proxy.keySecret }}{{ $_ := set $secretEnv "HOOKRAIL_UPSTREAM_KEY" (list . "key") }}{{ end }}
---
{{ include "hookrail.deployment" (dict "root" $ "name" (print "proxy-" $name) "user" "gateway" "http" true
  "values" (mergeOverwrite (deepCopy $.Values.proxyDefaults) $proxy)
  "args" (list "proxy" (print "--upstream=" $proxy.upstream) "--http=0.0.0.0:8080" "--tokens=/run/tokens/tokens.yaml" "--drain=20s")
  "secretEnv" $secretEnv
  "secrets" (dict "tokens" (list $.Values.secrets.tokens "tokens.yaml"))) }}
{{- end }}
{{- end }}
