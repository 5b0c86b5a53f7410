# deploy/make-secrets.sh && kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hookrail
resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/setup.yaml
  - kubernetes/worker.yaml
  - kubernetes/consumer.yaml
images:
  # Build deploy/Dockerfile, push it, and name it here.
  - {name: hookrail, newName: registry.example.com/hookrail, newTag: v1}
configMapGenerator:
  - name: hookrail-config
    files: [config/hookrail.yaml]
  - name: nats-config
    files: [nats/server.conf, nats/services.conf, nats/single-account.conf, nats/account-per-tenant.conf, nats/tls.conf]
secretGenerator:
  - name: hookrail-secrets
    envs: [.env]
  - name: nats-secrets
    envs: [secrets/nats.env]
  - name: hookrail-seal
    files: [secrets/seal.key]
