{{- if not .Values.natsOnly -}}
{{- $name := print (include "hookrail.prefix" .) "setup" -}}
{{- $setup := .Values.setup -}}
{{- $pod := include "hookrail.pod" (dict "root" . "name" "setup" "user" "setup" "values" $setup
  "args" (list "setup" (print "--replicas=" $setup.replicas) (print "--max-age=" $setup.maxAge) (print "--max-bytes=" $setup.maxBytes))) -}}
{{- /* It is no Helm hook: one before the install would find no NATS, and with --wait one after it would wait for workers that wait for it. */ -}}
apiVersion: batch/v1
kind: Job
{{- if .Values.kustomize }}
metadata:
  name: {{ $name }}
spec:
  # A Job cannot be edited. Once this one is gone, the next apply runs it again.
  ttlSecondsAfterFinished: 60
{{- else }}
metadata:
  # A Job cannot be edited, so a change makes a new one.
  name: {{ $name }}-{{ sha256sum $pod | trunc 8 }}
spec:
{{- end }}
  backoffLimit: 10
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
    spec:
      restartPolicy: OnFailure
      {{- $pod | nindent 6 }}
{{- end }}
