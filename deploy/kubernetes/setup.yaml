# Made by render.sh from templates/setup.yaml. Change the chart, or patch this with Kustomize.
apiVersion: batch/v1
kind: Job
metadata:
  name: setup
spec:
  # A Job cannot be edited. Once this one is gone, the next apply runs it again.
  ttlSecondsAfterFinished: 60
  backoffLimit: 10
  template:
    metadata:
      labels: {app.kubernetes.io/name: setup}
    spec:
      restartPolicy: OnFailure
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
        - name: setup
          image: "hookrail"
          args: ["setup","--replicas=3","--max-age=90d","--max-bytes=50GiB"]
          env:
            - {name: HOOKRAIL_NATS, value: "nats://nats-0.nats-peers:4222,nats://nats-1.nats-peers:4222,nats://nats-2.nats-peers:4222"}
            - {name: HOOKRAIL_NATS_USER, value: "setup"}
            - name: HOOKRAIL_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: "hookrail-secrets", key: SETUP_PASSWORD}}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
