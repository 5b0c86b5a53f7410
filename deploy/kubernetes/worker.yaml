# Made by render.sh from templates/worker.yaml. Change the chart, or patch this with Kustomize.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: worker}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {app.kubernetes.io/name: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: worker}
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
            matchLabels: {app.kubernetes.io/name: worker}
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
        - name: worker
          image: "hookrail"
          args: ["worker","--config=/etc/hookrail/hookrail.yaml","--http=0.0.0.0:8080","--own-inboxes","--drain=20s"]
          env:
            - {name: HOOKRAIL_NATS, value: "nats://nats-0.nats-peers:4222,nats://nats-1.nats-peers:4222,nats://nats-2.nats-peers:4222"}
            - {name: HOOKRAIL_NATS_USER, value: "worker"}
            - name: HOOKRAIL_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: "hookrail-secrets", key: WORKER_PASSWORD}}
            - name: HOOKRAIL_STATE_KEY
              valueFrom: {secretKeyRef: {name: "hookrail-secrets", key: HOOKRAIL_STATE_KEY}}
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
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hookrail, readOnly: true}
      volumes:
        - name: config
          configMap: {name: hookrail-config}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
