# Made by render.sh from templates/consumer.yaml. Change the chart, or patch this with Kustomize.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: consumer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: consumer}
---
# Metrics, observers and the sealer. Each replica serves the whole metrics, and one at a time runs each observer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consumer
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {app.kubernetes.io/name: consumer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: consumer}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # Longer than the drain.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: consumer}
      automountServiceAccountToken: false
      # Kubernetes would otherwise set a variable for each Service, and both programs read variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: consumer
          image: "hookrail"
          args: ["consume","--config=/etc/hookrail/hookrail.yaml","--http=0.0.0.0:8080","--seal-key=/run/seal/seal.key"]
          env:
            - {name: HOOKRAIL_NATS, value: "nats://nats-0.nats-peers:4222,nats://nats-1.nats-peers:4222,nats://nats-2.nats-peers:4222"}
            - {name: HOOKRAIL_NATS_USER, value: "consumer"}
            - name: HOOKRAIL_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: "hookrail-secrets", key: CONSUMER_PASSWORD}}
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
          resources:
            limits:
              memory: 640Mi
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hookrail, readOnly: true}
            - {name: seal, mountPath: /run/seal, readOnly: true}
      volumes:
        - name: config
          configMap: {name: hookrail-config}
        - name: seal
          secret: {secretName: "hookrail-seal", defaultMode: 0440, items: [{key: seal.key, path: seal.key}]}
