# deploy/make-secrets.sh && docker compose -f deploy/compose.yaml up -d --build
name: hookrail

x-nats-environment: &nats-environment
  NATS_LISTEN: '"0.0.0.0:4222"'
  NATS_CLUSTER_LISTEN: '"0.0.0.0:6222"'
  NATS_MONITOR_LISTEN: '"0.0.0.0:8222"'
  NATS_ROUTES: '["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222", "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222", "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]'
  NATS_STORE_DIR: /data

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [--config, "/etc/nats/${NATS_ACCOUNTS:-single-account}.conf"]
  env_file: secrets/nats.env
  restart: unless-stopped
  stop_signal: SIGUSR2
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
    interval: 2s
    retries: 60

x-hookrail: &hookrail
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *hookrail
  restart: unless-stopped
  # The drain takes up to 20 s.
  stop_grace_period: 30s
  # The folder and not the file, so that a saved change is seen.
  volumes: ["./config:/etc/hookrail:ro"]
  depends_on:
    setup: {condition: service_completed_successfully}

x-nats-urls: &nats-urls nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222

x-http: &http
  <<: *service
  # After its drain, the proxy reports the usage of the calls that it cut off.
  stop_grace_period: 40s
  volumes: ["./secrets/tokens:/run/tokens:ro"]

x-gateway-user: &gateway-user
  HOOKRAIL_NATS: *nats-urls
  HOOKRAIL_NATS_USER: gateway
  HOOKRAIL_NATS_PASSWORD: ${GATEWAY_PASSWORD:?run deploy/make-secrets.sh}

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-1}
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./nats:/etc/nats:ro", "nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-2}
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["./nats:/etc/nats:ro", "nats-2:/data"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-3}
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["./nats:/etc/nats:ro", "nats-3:/data"]

  setup:
    <<: *hookrail
    command: [setup, --replicas=3, --max-age=90d, "--max-bytes=${AUDIT_MAX_BYTES:-5GiB}"]
    environment:
      HOOKRAIL_NATS: *nats-urls
      HOOKRAIL_NATS_USER: setup
      HOOKRAIL_NATS_PASSWORD: ${SETUP_PASSWORD:?run deploy/make-secrets.sh}
    depends_on:
      nats-1: {condition: service_healthy}
      nats-2: {condition: service_healthy}
      nats-3: {condition: service_healthy}

  # docker compose up -d --scale worker=8
  worker:
    <<: *service
    command: [worker, --config=/etc/hookrail/hookrail.yaml, --http=0.0.0.0:8080, --own-inboxes, --drain=20s]
    environment:
      HOOKRAIL_PUBLIC_URL: ${PUBLIC_URL:-}
      HOOKRAIL_NATS: *nats-urls
      HOOKRAIL_NATS_USER: worker
      HOOKRAIL_NATS_PASSWORD: ${WORKER_PASSWORD:?run deploy/make-secrets.sh}
      HOOKRAIL_STATE_KEY: ${HOOKRAIL_STATE_KEY:?run deploy/make-secrets.sh}
    deploy:
      replicas: 3
      resources: {limits: {memory: 640M}}

  consumer:
    <<: *service
    command: [consume, --config=/etc/hookrail/hookrail.yaml, --http=0.0.0.0:8080, --seal-key=/run/secrets/seal.key]
    environment:
      HOOKRAIL_NATS: *nats-urls
      HOOKRAIL_NATS_USER: consumer
      HOOKRAIL_NATS_PASSWORD: ${CONSUMER_PASSWORD:?run deploy/make-secrets.sh}
    secrets: [seal.key]

  # docker compose --profile gateway up -d
  gateway:
    <<: *http
    profiles: [gateway]
    command: [gateway, --http=0.0.0.0:8080, --tokens=/run/tokens/tokens.yaml]
    environment:
      <<: *gateway-user
      # It lets approvers read and edit a paused call.
      HOOKRAIL_STATE_KEY: ${HOOKRAIL_STATE_KEY:?run deploy/make-secrets.sh}
    ports: ["127.0.0.1:8080:8080"]

  # docker compose --profile proxy up -d
  proxy:
    <<: *http
    profiles: [proxy]
    command: [proxy, "--upstream=${PROXY_UPSTREAM:-https://api.openai.com}", --http=0.0.0.0:8080, --tokens=/run/tokens/tokens.yaml, --drain=20s]
    environment:
      <<: *gateway-user
      # Taken from .env, and left unset if it is not there: callers then bring their own.
      HOOKRAIL_UPSTREAM_KEY:
    ports: ["127.0.0.1:8081:8080"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

secrets:
  seal.key: {file: ./secrets/seal.key}

volumes:
  nats-1:
  nats-2:
  nats-3:
  prometheus:
