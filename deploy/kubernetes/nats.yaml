# Made by render.sh from templates/nats.yaml. Change the chart, or patch this with Kustomize.
# Routes are for the servers alone, and the monitoring port for the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nats}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: client}]
    - ports: [{port: cluster}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: nats}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  name: nats-peers
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222, targetPort: client}
    - {name: cluster, port: 6222, targetPort: cluster}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats-peers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats}
    spec:
      # Lame duck mode takes up to 30 s.
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: nats}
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
        - name: nats
          image: "nats:2.15.3-alpine"
          command: [nats-server]
          args: [--config, /etc/nats/single-account.conf]
          envFrom:
            - secretRef: {name: "nats-secrets"}
          env:
            - name: NATS_SERVER_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: NATS_LISTEN, value: '"0.0.0.0:4222"'}
            - {name: NATS_CLUSTER_LISTEN, value: '"0.0.0.0:6222"'}
            - {name: NATS_MONITOR_LISTEN, value: '"0.0.0.0:8222"'}
            - name: NATS_ROUTES
              value: >-
                ["nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats-peers:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats-peers:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats-peers:6222"]
            - {name: NATS_STORE_DIR, value: /data}
            - {name: GOMEMLIMIT, value: "1600MiB"}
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
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: "1"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: nats-config}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 80Gi}
