{{- if not .Values.kustomize -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "hookrail.prefix" . }}config
data: {{ include "hookrail.config" . }}
{{- if not .Values.nats.url }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "hookrail.prefix" . }}nats-config
data: {{ include "hookrail.natsConfig" . }}
{{- end }}
{{- end }}
