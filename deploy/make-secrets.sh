#!/bin/sh
# Writes .env and secrets/, which Compose and Kustomize read. It adds what is missing and replaces no secret.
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
echo "The secrets are in $PWD/.env and $PWD/secrets."
