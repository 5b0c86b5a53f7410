# Build deploy/Dockerfile, push it, and name it here. Required.
image: ""
imagePullSecrets: []

# The text of hookrail.yaml, as with --set-file config=FILE. Default: config/hookrail.yaml.
config: ""
# The files that it names, such as includes and lists, each as NAME: TEXT.
configFiles: {}

# The names of Secrets that you create. The chart makes none, so that no uninstall can lose a key.
secrets:
  # HOOKRAIL_STATE_KEY, and <USER>_PASSWORD for each NATS user. A container gets only its own.
  env: hookrail-secrets
  # The passwords, for the chart's own NATS servers.
  nats: nats-secrets
  # seal.key, for the consumers.
  seal: hookrail-seal
  # tokens.yaml, for the gateway and the proxies.
  tokens: hookrail-tokens
  # With nats.auth: creds, a <user>.creds for each of setup, worker, consumer and gateway.
  creds: hookrail-creds

# More variables for each Hookrail container, as in a pod. Every flag has one, such as HOOKRAIL_JS_DOMAIN.
env: []
# For every pod.
nodeSelector: {}
tolerations: []

# Installs no part of Hookrail, for a restore, which needs servers with no streams.
natsOnly: false

nats:
  # The URLs of a NATS that you have, with commas between. With none, the chart runs three servers.
  url: ""
  # How Hookrail signs in to yours: password, creds or none.
  auth: password
  # A Secret with ca.crt turns TLS on. The chart's own servers also need tls.crt and tls.key in it.
  tlsSecret: ""

  # The rest is for the chart's own servers.
  image: nats:2.15.3-alpine
  # single-account or account-per-tenant.
  accounts: single-account
  # Replaces files of nats/, each as NAME: TEXT.
  configFiles: {}
  storage: 80Gi
  storageClass: ""
  # Keep it at about four fifths of the memory limit.
  goMemoryLimit: 1600MiB
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

setup:
  replicas: 3
  maxAge: 90d
  # NATS takes three quarters of its volume at most, and the other streams need room too.
  maxBytes: 50GiB
  args: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 128Mi}

worker:
  minReplicas: 3
  maxReplicas: 20
  # Where people reach the console, for the link in each approval.
  publicURL: ""
  # Agents must then use the inbox prefix _INBOX.<tenant>.<agent>, as Hookrail's clients do.
  ownInboxes: true
  args: []
  # No CPU limit: throttling would show in every call's latency.
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 640Mi}

consumer:
  replicas: 2
  args: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 640Mi}

# Events over HTTP, and the console.
gateway:
  enabled: false
  replicas: 2
  args: []
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 640Mi}

# A model proxy for each provider. An entry may also set anything under proxyDefaults.
proxies: {}
#  openai:
#    upstream: https://api.openai.com
#    # A Secret whose "key" is the provider's. With none, callers bring their own.
#    keySecret: openai
proxyDefaults:
  replicas: 2
  args: []
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 640Mi}

# For render.sh: names have no prefix, and Kustomize makes the ConfigMaps.
kustomize: false
