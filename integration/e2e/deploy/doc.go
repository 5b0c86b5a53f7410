// Package deploy checks the files in deploy/ with no container engine: it applies them to a real Kubernetes
// API server or loads them with Compose's own library, and runs each container's command as a process.
// Its tests need the e2e build tag, openssl, prometheus, promtool and micromamba.
package deploy
