{{- if not .Values.natsOnly -}}
{{- $name := print (include "hookrail.prefix" .) "worker" -}}
{{- $args := list "worker" "--config=/etc/hookrail/hookrail.yaml" "--http=0.0.0.0:8080" -}}
{{- if .Values.worker.ownInboxes }}{{ $args = append $args "--own-inboxes" }}{{ end -}}
{{- $args = append $args "--drain=20s" -}}
{{- with .Values.worker.publicURL }}{{ $args = append $args (print "--public-url=" .) }}{{ end -}}
{{ include "hookrail.deployment" (dict "root" . "name" "worker" "user" "worker" "values" .Values.worker "args" $args "config" true
  "secretEnv" (dict "HOOKRAIL_STATE_KEY" (list .Values.secrets.env "HOOKRAIL_STATE_KEY"))) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ .Values.worker.minReplicas }}
  maxReplicas: {{ .Values.worker.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
{{- end }}
