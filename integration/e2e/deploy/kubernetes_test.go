//go:build e2e

package deploy

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestKustomizeFilesAreMadeFromTheChart(t *testing.T) {
	k := newKubernetes(t)
	k.run("", "deploy/render.sh")
	assert.Empty(t, k.try("", "diff", "-r", rig.Deploy("kubernetes"), "deploy/kubernetes").Stdout, "run deploy/render.sh")
}

func TestTheChartPacksNoSecretAndRefusesWrongValues(t *testing.T) {
	k := newKubernetes(t)
	k.run("", "helm", "package", "deploy")
	for file := range strings.Lines(k.run("", "sh", "-c", "tar -tzf hookrail-*.tgz")) {
		assert.Regexp(t, `^hookrail/(Chart\.yaml|values\.|templates/|nats/\S+\.conf|config/)`, file)
	}
	for values, message := range map[string]string{
		"image=":                        "set image",
		"image=i,gateway.enable=true":   "enable",
		"image=i,proxies.a.keySecret=k": "upstream",
		"image=i,nats.auth=none":        "set nats.url",
	} {
		assert.Contains(t, k.try("", "helm", "template", "deploy", "--set", values).Stderr, message)
	}
}

func TestOnARealAPIServer(t *testing.T) {
	k := startKubernetes(t)
	t.Run("the chart installs and upgrades", func(t *testing.T) { k.in(t).installAndUpgradeChart() })
	t.Run("the chart uses another NATS", func(t *testing.T) { k.in(t).useAnotherNATS() })
	t.Run("Kustomize applies", func(t *testing.T) { k.in(t).applyKustomization() })
}

// install runs the commands of the docs, in a namespace of its own. args are added to the last one, which is Helm's.
func (k *kubernetes) install(namespace string, args ...string) *manifests {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "operations.md"))
	require.NoError(k.t, err)
	script := regexp.MustCompile("(?s)### Helm\n.*?```sh\n(.*?)\n```").FindStringSubmatch(string(page))[1]
	script = strings.NewReplacer("-n hookrail", "-n "+namespace, "namespace hookrail", "namespace "+namespace).Replace(script)
	k.run("", append([]string{"sh", "-ec", script + ` "$@"`, "sh"}, args...)...)
	return k.load(namespace, "hookrail-")
}

func (k *kubernetes) upgrade(namespace string, args ...string) *manifests {
	k.run("", append([]string{"helm", "upgrade", "hookrail", "deploy", "-n", namespace, "--reset-then-reuse-values"}, args...)...)
	return k.load(namespace, "hookrail-")
}

func (k *kubernetes) installAndUpgradeChart() {
	t := k.t
	k.caFile = filepath.Join(t.TempDir(), "ca.crt")
	k.run("", "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=nats", "-addext", "subjectAltName=IP:127.0.0.1", "-out", k.caFile, "-keyout", k.caFile+".key")
	first := k.install("chart", "--set", "nats.tlsSecret=nats-tls")
	k.run("", "kubectl", "-n", "chart", "create", "secret", "generic", "nats-tls", "--from-file", k.caFile, "--from-file", "tls.crt="+k.caFile, "--from-file", "tls.key="+k.caFile+".key")
	k.run("", "kubectl", "-n", "chart", "create", "secret", "generic", "provider", "--from-literal", "key="+providerKey)
	first.secrets = k.secretsOf("chart")

	asRoot := first.pods["worker"].Spec.DeepCopy()
	asRoot.SecurityContext.RunAsUser = new(int64)
	assert.Contains(t, k.admit("chart", *asRoot).Stderr, `violates PodSecurity "restricted`)

	server := first.startNATS()
	first.setUp(first.container(first.pods["setup"], "setup"))
	stop := first.startServices("worker", "consumer")
	agent := k.agent(server)
	stop()

	k.writeChain("../chain.yaml")
	second := k.upgrade("chart", "--set-file", "config=chain.yaml", "--set", "image=registry.example.com/hookrail:v2,gateway.enabled=true,worker.publicURL="+publicURL,
		"--set", "proxies.openai.keySecret=provider,proxies.openai.upstream="+startProvider(t))
	assert.Equal(t, first.pods["nats"], second.pods["nats"], "the servers are not restarted")
	assert.NotEqual(t, first.pods["consumer"].Annotations, second.pods["consumer"].Annotations, "a changed chain replaces the pods")
	require.Len(t, second.jobs, 1)
	assert.NotEqual(t, first.jobs[0].UID, second.jobs[0].UID, "setup runs again")
	defer second.startServices("worker", "consumer", "gateway", "proxy-openai")()
	k.checkGateway("gateway", agent)
	k.checkProxy("proxy-openai")
}

func (k *kubernetes) useAnotherNATS() {
	t := k.t
	assert.Equal(t, []string{"nats"}, slices.Collect(maps.Keys(k.install("own", "--set", "natsOnly=true").pods)))

	m := k.upgrade("own", "--set", "natsOnly=false,nats.auth=none,setup.replicas=1,setup.maxBytes=64MiB,nats.url="+rig.StartNATS(t).URL)
	assert.Empty(t, m.statefulSets)
	require.Zero(t, m.start(rig.Hookrail(t), m.container(m.pods["setup"], "setup")).Wait())
	m.startServices("consumer")()

	worker := k.upgrade("own", "--set", "nats.auth=creds").pods["worker"].Spec
	assert.Contains(t, worker.Containers[0].Env, corev1.EnvVar{Name: "HOOKRAIL_CREDS", Value: "/run/creds/worker.creds"})
	assert.Equal(t, []corev1.KeyToPath{{Key: "worker.creds", Path: "worker.creds"}}, worker.Volumes[1].Secret.Items)
}

func (k *kubernetes) applyKustomization() {
	k.run("", "kubectl", "apply", "-k", "deploy")
	m := k.load("hookrail", "")
	server := m.startNATS()
	m.setUp(m.container(m.pods["setup"], "setup"))
	defer m.startServices("worker", "consumer")()
	m.agent(server)
}
