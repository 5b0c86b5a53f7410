# This folder is the chart, so that it can read nats/ and config/, which Compose and Kustomize use too.
apiVersion: v2
name: hookrail
description: One ordered chain of hooks around every model call, tool call and handoff of AI agents
version: 0.1.0
# For the sleep before a stop.
kubeVersion: ">=1.30.0-0"
