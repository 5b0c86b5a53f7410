//go:build e2e

package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

var programs = []string{"kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "kubernetes-helm=4.2.0", "etcd=3.4.16"}

// installPrograms returns the folder of the programs, which are kept in the user's cache.
func installPrograms(t *testing.T) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	prefix := filepath.Join(cache, "hookrail-ci", strings.ReplaceAll(strings.Join(programs, "+"), "=", "-"))
	done := filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); err != nil {
		// They need nothing of what they depend on, which is a node's programs.
		args := append([]string{"create", "-y", "-q", "--no-deps", "-p", prefix, "-c", "conda-forge"}, programs...)
		output, err := exec.CommandContext(t.Context(), "micromamba", args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.NoError(t, os.WriteFile(done, nil, 0o600))
	}
	return filepath.Join(prefix, "bin")
}

// kubernetes is an API server and etcd on loopback, with no controller and no node.
type kubernetes struct {
	*stage
	bin string
	// env keeps kubectl and Helm from the user's own clusters and settings.
	env []string
}

func newKubernetes(t *testing.T) *kubernetes {
	k, home := &kubernetes{stage: newStage(t), bin: installPrograms(t)}, t.TempDir()
	k.env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "kubeconfig"), "PATH=" + k.bin + ":" + os.Getenv("PATH")}
	return k
}

func startKubernetes(t *testing.T) *kubernetes {
	k, dir, token := newKubernetes(t), t.TempDir(), rand.Text()
	etcd, peer, port := "http://127.0.0.1:"+rig.FreePort(t), "http://127.0.0.1:"+rig.FreePort(t), rig.FreePort(t)
	rig.Start(t, nil, filepath.Join(k.bin, "etcd"), "--data-dir="+filepath.Join(dir, "etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	key := filepath.Join(dir, "accounts.key")
	k.run("", "openssl", "genrsa", "-out", key, "2048")
	server := rig.Start(t, nil, filepath.Join(k.bin, "kube-apiserver"), "--etcd-servers="+etcd, "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--token-auth-file="+rig.WriteFile(t, "tokens.csv", token+",admin,1,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		// It waits for the accounts that a controller makes.
		"--disable-admission-plugins=ServiceAccount", "--service-cluster-ip-range=10.0.0.0/24")
	server.Await("Serving securely")
	k.run("", "kubectl", "config", "set-cluster", "test", "--server=https://127.0.0.1:"+port, "--certificate-authority="+filepath.Join(dir, "apiserver.crt"))
	k.run("", "kubectl", "config", "set-credentials", "admin", "--token="+token)
	k.run("", "kubectl", "config", "set-context", "test", "--cluster=test", "--user=admin")
	k.run("", "kubectl", "config", "use-context", "test")
	require.Eventually(t, func() bool { return k.try("", "kubectl", "get", "--raw=/readyz").Status == 0 }, rig.Timeout, 200*time.Millisecond)
	return k
}

// try runs a program in the folder above deploy/, as the docs do.
func (k *kubernetes) try(stdin string, command ...string) rig.Result {
	return rig.Exec(k.t, k.env, stdin, "sh", append([]string{"-c", `cd "$0" && exec "$@"`, filepath.Dir(k.dir)}, command...)...)
}

func (k *kubernetes) run(stdin string, command ...string) string {
	k.t.Helper()
	result := k.try(stdin, command...)
	require.Zero(k.t, result.Status, fmt.Sprint(command, "\n", result.Stderr))
	require.NotContains(k.t, result.Stderr, "Warning", command)
	return result.Stdout
}

// in returns the same cluster for a subtest, whose processes get addresses of their own.
func (k kubernetes) in(t *testing.T) *kubernetes {
	k.stage = &stage{t: t, dir: k.dir, secrets: k.secrets, addresses: map[string]string{}}
	return &k
}
