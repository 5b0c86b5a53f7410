#!/bin/sh
# Writes .env and secrets/, for Compose, Kustomize and the Secrets of the chart. It adds what is missing and replaces no secret.
set -eu
cd "$(dirname "$0")"
umask 077

touch .env
# An editor may have left the last line open.
[ -z "$(tail -c 1 .env)" ] || echo >>.env
for name in HOOKRAIL_STATE_KEY $(grep -oh '\$[A-Z0-9_]*_PASSWORD' nats/*.conf | tr -d '$' | sort -u); do
  if ! grep -q "^$name=" .env; then
    value=$(openssl rand -hex 24)
    # NATS reads a value that starts with a digit as a number.
    echo "$name=s$value" >>.env
  fi
done

mkdir -p secrets
# The NATS servers get only the variables that their configuration names.
names=$(grep -oh '\$[A-Z0-9_]\{1,\}' nats/*.conf | tr -d '$' | sort -u | paste -sd '|' -)
grep -E "^($names)=" .env >secrets/nats.env
if [ ! -e secrets/seal.key ]; then
  openssl genpkey -algorithm ed25519 -out secrets/seal.key
  openssl pkey -in secrets/seal.key -pubout -out secrets/seal.key.pub
  # The container's user must read it. The folder keeps this machine's other users out.
  chmod 644 secrets/seal.key secrets/seal.key.pub
fi
if [ ! -e secrets/tokens/tokens.yaml ]; then
  agent=$(openssl rand -hex 32)
  operator=$(openssl rand -hex 32)
  mkdir -p secrets/tokens
  cat >secrets/tokens/tokens.yaml <<END
# Who may use the gateway, the console and the proxy. docs/http.md describes this file.
version: 1
agents:
  - {tenant: acme, agent: support-bot, token: s$agent}
operators:
  - {name: admin, token: s$operator}
END
  chmod -R a+rX secrets/tokens
fi
echo "The secrets are in $PWD/.env and $PWD/secrets."
