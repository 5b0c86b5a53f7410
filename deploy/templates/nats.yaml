{{- if not .Values.nats.url -}}
{{- $name := print (include "hookrail.prefix" .) "nats" -}}
{{- $nats := .Values.nats -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
    - {name: client, port: 4222, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
    - {name: client, port: 4222, targetPort: client}
    - {name: cluster, port: 6222, targetPort: cluster}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  serviceName: {{ $name }}-peers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
      {{- if not .Values.kustomize }}
      annotations:
        checksum/config: {{ include "hookrail.natsConfig" . | sha256sum }}
      {{- end }}
    spec:
      # Lame duck mode takes up to 30 s.
      terminationGracePeriodSeconds: 60
      {{- include "hookrail.spread" $name | nindent 6 }}
      {{- include "hookrail.podSettings" . | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote $nats.image }}
          command: [nats-server]
          args: [--config, /etc/nats/{{ $nats.accounts }}.conf]
          envFrom:
            - secretRef: {name: {{ quote .Values.secrets.nats }}}
          env:
            - name: NATS_SERVER_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: NATS_LISTEN, value: '"0.0.0.0:4222"'}
            - {name: NATS_CLUSTER_LISTEN, value: '"0.0.0.0:6222"'}
            - {name: NATS_MONITOR_LISTEN, value: '"0.0.0.0:8222"'}
            - name: NATS_ROUTES
              value: >-
                ["nats://route:$(NATS_ROUTE_PASSWORD)@{{ $name }}-0.{{ $name }}-peers:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@{{ $name }}-1.{{ $name }}-peers:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@{{ $name }}-2.{{ $name }}-peers:6222"]
            - {name: NATS_STORE_DIR, value: /data}
            - {name: GOMEMLIMIT, value: {{ quote $nats.goMemoryLimit }}}
            {{- if $nats.tlsSecret }}
            - {name: NATS_TLS_CERT, value: /run/tls/tls.crt}
            - {name: NATS_TLS_KEY, value: /run/tls/tls.key}
            - {name: NATS_TLS_CA, value: /run/tls/ca.crt}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # The full check waits for the streams to catch up, so a rolling restart takes one server at a time.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              # Lame duck mode. The server then ignores the SIGTERM that follows.
              exec: {command: [sh, -c, "kill -USR2 1 && sleep 1"]}
          resources: {{- toYaml $nats.resources | nindent 12 }}
          {{- include "hookrail.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $nats.tlsSecret }}
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-config}
        {{- with $nats.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ $nats.storage }}}
        {{- with $nats.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
{{ include "hookrail.disruptionBudget" $name }}
---
# Routes are for the servers alone, and the monitoring port for the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: client}]
    - ports: [{port: cluster}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: {{ $name }}}
{{- end }}
