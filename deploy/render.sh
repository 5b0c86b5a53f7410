#!/bin/sh
# Writes kubernetes/, which Kustomize reads, from the chart. Run it after a change to the chart. Needs Helm.
set -eu
cd "$(dirname "$0")"

for name in nats setup worker consumer; do
  objects=$(helm template hookrail . --set kustomize=true,image=hookrail --show-only "templates/$name.yaml")
  {
    echo "# Made by render.sh from templates/$name.yaml. Change the chart, or patch this with Kustomize."
    printf '%s\n' "$objects" | sed '1d; /^# Source: /d; /^$/d'
  } >"kubernetes/$name.yaml"
done
