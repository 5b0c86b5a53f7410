{{- define "hookrail.prefix" -}}
{{- if not .Values.kustomize }}{{ .Release.Name }}-{{ end -}}
{{- end }}

{{- define "hookrail.natsURL" -}}
{{- $nats := print (include "hookrail.prefix" .) "nats" -}}
{{- .Values.nats.url | default (replace "NAME" $nats "nats://NAME-0.NAME-peers:4222,nats://NAME-1.NAME-peers:4222,nats://NAME-2.NAME-peers:4222") -}}
{{- end }}

{{- /* The files of the two ConfigMaps, as JSON. */}}
{{- define "hookrail.config" -}}
{{- $files := deepCopy .Values.configFiles -}}
{{- with .Values.config }}{{ $_ := set $files "hookrail.yaml" . }}{{ end -}}
{{- merge $files (fromYaml (.Files.Glob "config/*").AsConfig) | toJson -}}
{{- end }}

{{- define "hookrail.natsConfig" -}}
{{- $files := merge (deepCopy .Values.nats.configFiles) (fromYaml (.Files.Glob "nats/*.conf").AsConfig) -}}
{{- if .Values.nats.tlsSecret -}}
{{- $_ := set $files "server.conf" (get $files "server.conf" | replace "# include tls.conf" "include tls.conf") -}}
{{- end -}}
{{- toJson $files -}}
{{- end }}

{{- /* What the restricted Pod Security level asks of every pod, and where it may run. */}}
{{- define "hookrail.podSettings" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise set a variable for each Service, and both programs read variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "hookrail.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- /* The next three take the name of a workload. */}}
{{- define "hookrail.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{- define "hookrail.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{- define "hookrail.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ . }}
spec:
  selector: {app.kubernetes.io/name: {{ . }}}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
