{{- /*
The pod of a hookrail command. It takes:
  root       the chart's top context
  name       the container's name
  user       the NATS user
  values     its args and resources, from the values
  args       its own arguments
  config     true to mount hookrail.yaml
  secretEnv  VARIABLE: [SECRET, KEY]
  secrets    FOLDER under /run: [SECRET, KEY]
  probes     true for a service
  http       true if it takes calls over HTTP
*/}}
{{- define "hookrail.pod" -}}
{{- $values := .root.Values -}}
{{- $secretEnv := .secretEnv | default dict -}}
{{- $secrets := .secrets | default dict -}}
{{- $env := dict "HOOKRAIL_NATS" (include "hookrail.natsURL" .root) -}}
{{- if eq $values.nats.auth "password" -}}
  {{- $_ := set $env "HOOKRAIL_NATS_USER" .user -}}
  {{- $_ := set $secretEnv "HOOKRAIL_NATS_PASSWORD" (list $values.secrets.env (print (upper .user) "_PASSWORD")) -}}
{{- else if not $values.nats.url -}}
  {{- fail "the chart's own NATS servers take passwords: set nats.url, or leave nats.auth as it is" -}}
{{- else if eq $values.nats.auth "creds" -}}
  {{- $_ := set $env "HOOKRAIL_CREDS" (print "/run/creds/" .user ".creds") -}}
  {{- $_ := set $secrets "creds" (list $values.secrets.creds (print .user ".creds")) -}}
{{- end -}}
{{- with $values.nats.tlsSecret -}}
  {{- $_ := set $env "HOOKRAIL_TLS_CA" "/run/nats-ca/ca.crt" -}}
  {{- $_ := set $secrets "nats-ca" (list . "ca.crt") -}}
{{- end -}}
{{ include "hookrail.podSettings" .root }}
containers:
  - name: {{ .name }}
    image: {{ required "set image to the name under which you pushed deploy/Dockerfile" $values.image | quote }}
    args: {{ concat .args .values.args | toJson }}
    env:
      {{- range $name, $value := $env }}
      - {name: {{ $name }}, value: {{ quote $value }}}
      {{- end }}
      {{- range $name, $from := $secretEnv }}
      - name: {{ $name }}
        valueFrom: {secretKeyRef: {name: {{ first $from | quote }}, key: {{ last $from }}}}
      {{- end }}
      {{- range $values.env }}
      - {{ toJson . }}
      {{- end }}
    {{- if .probes }}
    ports:
      - {name: http, containerPort: 8080}
    startupProbe:
      httpGet: {path: /healthz, port: http}
      periodSeconds: 2
      failureThreshold: 30
    # It does not depend on NATS, so an outage there restarts nothing.
    livenessProbe:
      httpGet: {path: /healthz, port: http}
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: /readyz, port: http}
      periodSeconds: 5
      timeoutSeconds: 3
    {{- end }}
    {{- if .http }}
    lifecycle:
      # Calls still arrive until every node has taken the pod out of its Service.
      preStop: {sleep: {seconds: 5}}
    {{- end }}
    resources: {{- toYaml .values.resources | nindent 6 }}
    {{- include "hookrail.containerSecurity" . | nindent 4 }}
{{- if or .config $secrets }}
    volumeMounts:
      {{- if .config }}
      - {name: config, mountPath: /etc/hookrail, readOnly: true}
      {{- end }}
      {{- range $folder, $_ := $secrets }}
      - {name: {{ $folder }}, mountPath: /run/{{ $folder }}, readOnly: true}
      {{- end }}
volumes:
  {{- if .config }}
  - name: config
    configMap: {name: {{ include "hookrail.prefix" .root | default "hookrail-" }}config}
  {{- end }}
  {{- range $folder, $from := $secrets }}
  - name: {{ $folder }}
    secret: {secretName: {{ first $from | quote }}, defaultMode: 0440, items: [{key: {{ last $from }}, path: {{ last $from }}}]}
  {{- end }}
{{- end }}
{{- end }}

{{- /* A Deployment of that pod, with its disruption budget and, if it takes calls over HTTP, its Service. */}}
{{- define "hookrail.deployment" -}}
{{- $name := print (include "hookrail.prefix" .root) .name -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  {{- if hasKey .values "replicas" }}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
      {{- /* Where calls are taken over HTTP, /metrics needs a token. */}}
      {{- if not .http }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        {{- if not .root.Values.kustomize }}
        checksum/config: {{ include "hookrail.config" .root | sha256sum }}
        {{- end }}
      {{- end }}
    spec:
      # Longer than the drain.
      terminationGracePeriodSeconds: {{ if .http }}45{{ else }}30{{ end }}
      {{- include "hookrail.spread" $name | nindent 6 }}
      {{- include "hookrail.pod" (set . "probes" true) | nindent 6 }}
---
{{ include "hookrail.disruptionBudget" $name }}
{{- if .http }}
---
{{ include "hookrail.service" $name }}
{{- end }}
{{- end }}
