// Package deploy checks the files in deploy/ with no container engine: it reads them with
// Compose's and Kubernetes' own types, and runs each container's command as a process.
// Its tests need the e2e build tag, openssl, prometheus and promtool.
package deploy
