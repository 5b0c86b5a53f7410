package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func flagsOf(c bus.Connection) []string {
	return []string{
		"--nats=" + c.URL, "--creds=" + c.CredentialsFile, "--nkey=" + c.NKeyFile, "--nats-token=" + c.Token,
		"--tls-ca=" + c.CAFile, "--tls-cert=" + c.CertFile, "--tls-key=" + c.KeyFile,
	}
}

// untidy is text as it comes out of a paste into a Windows editor.
func untidy(text []byte) string {
	return "\ufeff" + strings.ReplaceAll(string(text)+"\n", "\n", " \r\n")
}

// Each way returns a server's configuration, a connection that it takes and one that it refuses.
var waysToSignIn = map[string]func(t *testing.T) (config string, right, wrong bus.Connection){
	"token": func(*testing.T) (string, bus.Connection, bus.Connection) {
		token := rand.Text()
		return fmt.Sprintf("authorization {token: %q}", token), bus.Connection{Token: token}, bus.Connection{Token: rand.Text()}
	},
	"nkey": func(t *testing.T) (string, bus.Connection, bus.Connection) {
		signIn := func(key nkeys.KeyPair) bus.Connection {
			return bus.Connection{NKeyFile: rig.WriteFile(t, "user.nk", untidy(must(key.Seed())))}
		}
		user := must(nkeys.CreateUser())
		return fmt.Sprintf("authorization {users: [{nkey: %s}]}", must(user.PublicKey())), signIn(user), signIn(must(nkeys.CreateUser()))
	},
	"credentials file": func(t *testing.T) (string, bus.Connection, bus.Connection) {
		operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
		systemID, accountID := must(system.PublicKey()), must(account.PublicKey())
		claims := jwt.NewAccountClaims(accountID)
		claims.Limits.DiskStorage = -1
		config := fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}",
			must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
			systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator)))
		signIn := func(issuer nkeys.KeyPair) bus.Connection {
			user := must(nkeys.CreateUser())
			token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(issuer))
			return bus.Connection{CredentialsFile: rig.WriteFile(t, "user.creds", untidy(must(jwt.FormatUserConfig(token, must(user.Seed())))))}
		}
		return config, signIn(account), signIn(must(nkeys.CreateAccount()))
	},
	"client certificate": func(t *testing.T) (string, bus.Connection, bus.Connection) {
		cert, key := certificate(t)
		otherCert, otherKey := certificate(t)
		return fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 60}", cert, key),
			bus.Connection{CAFile: untidyCopy(t, cert, otherCert), CertFile: untidyCopy(t, cert), KeyFile: untidyCopy(t, key)},
			bus.Connection{CAFile: cert, CertFile: otherCert, KeyFile: otherKey}
	},
}

func untidyCopy(t *testing.T, files ...string) string {
	var text []byte
	for _, file := range files {
		text = append(text, readFile(file)...)
	}
	return rig.WriteFile(t, "file.pem", untidy(text))
}

// certificate returns the files of a certificate for loopback that is its own authority.
func certificate(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = "test"
	write := func(kind string, der []byte) string {
		return rig.WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, private))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestEachWayToSignIn(t *testing.T) {
	for name, way := range waysToSignIn {
		t.Run(name, func(t *testing.T) {
			config, right, wrong := way(t)
			server := rig.StartNATS(t, "--config", rig.WriteFile(t, "nats.conf", config))
			right.URL, wrong.URL = server.URL, server.URL
			rig.Worker(t, server.URL, flagsOf(right)...)
			send := []string{"send", "--model", "m", "--prompt", "bo@example.org", "--timeout", "1m"}
			options := agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: rig.Timeout}

			result := rig.Run(t, "", append(send, flagsOf(right)...)...)
			assert.Contains(t, result.Stdout, "[REDACTED]", result.Stderr)
			client, err := agentclient.Connect(right, options)
			require.NoError(t, err)
			assert.Equal(t, bus.Continue, client.Decide(t.Context(), toolCall("", "read", `{}`)).Verdict)
			require.NoError(t, client.Close(t.Context()))

			for _, connection := range []bus.Connection{wrong, {URL: server.URL}} {
				result = rig.Run(t, "", append(send, flagsOf(connection)...)...)
				assert.Equal(t, 1, result.Status)
				assert.Contains(t, result.Stderr, "cannot connect to NATS")
				_, err = agentclient.Connect(connection, options)
				assert.Error(t, err)
			}
		})
	}
}

func TestASeedGivenAsCredentialsIsNotSentAsAJWT(t *testing.T) {
	seed := string(must(must(nkeys.CreateUser()).Seed()))
	_, err := bus.Connection{URL: rig.StartNATS(t).URL, CredentialsFile: rig.WriteFile(t, "user.nk", seed)}.Connect()
	require.ErrorContains(t, err, "user.nk must hold a user JWT")
	assert.NotContains(t, err.Error(), seed)
}

func TestServeSpeaksHTTPSWithACertificate(t *testing.T) {
	cert, key := certificate(t)
	served := rig.Serve(t, "version: 1\nhooks: [{name: no-wipe, type: deny, tools: [Bash], with: {reason: No shell.}}]",
		"--http-cert", untidyCopy(t, cert), "--http-key", untidyCopy(t, key))
	require.True(t, strings.HasPrefix(served.HTTP, "https://"), served.HTTP)
	hook := func(args ...string) string {
		const event = `{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"Bash","tool_input":{"command":"ls"}}`
		home := t.TempDir()
		args = append([]string{"hook", "codex", "--timeout", "1m", "--gateway", served.HTTP}, args...)
		return rig.Exec(t, []string{"HOME=" + home, "XDG_CACHE_HOME=" + home}, event, rig.Hookrail(t), args...).Stdout
	}
	assert.Contains(t, hook("--tls-ca", untidyCopy(t, cert)), "No shell.")
	assert.Contains(t, hook(), "certificate")
}

func TestShippedClusterWithTLSTurnedOn(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(rig.Deploy("nats"))))
	shared := filepath.Join(dir, "server.conf")
	require.NoError(t, os.WriteFile(shared, []byte(strings.ReplaceAll(readFile(shared), "# include tls.conf", "include tls.conf")), 0o600))
	cert, key := certificate(t)
	cluster := rig.StartSecured(t, filepath.Join(dir, "single-account.conf"), "NATS_TLS_CERT="+cert, "NATS_TLS_KEY="+key, "NATS_TLS_CA="+cert)

	_, err := cluster.As(support).Connect()
	require.ErrorContains(t, err, "certificate")
	cluster.CAFile = cert
	cluster.Run("setup", "setup", "--replicas", "3")
	cluster.Start("worker", "worker")
	assert.Equal(t, bus.Continue, cluster.Agent(t, support).Decide(t.Context(), toolCall("", "read", `{}`)).Verdict)
}

func TestServeRefusesToListenBeyondLoopbackWithoutAuthentication(t *testing.T) {
	// The port is taken, so that nothing could be bound even if the refusal failed.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = taken.Close() }()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	anonymous := rig.WriteFile(t, "nats.conf", "authorization {users: [{user: a, password: b}]}\nno_auth_user: a")

	for _, args := range [][]string{
		{"--listen", "0.0.0.0:" + port},
		{"--listen", ":" + port},
		{"--listen", "0.0.0.0:" + port, "--nats-user", "no-password"},
		{"--listen", "0.0.0.0:" + port, "--nats-config", anonymous},
	} {
		result := rig.Run(t, "", append([]string{"serve", "--data", t.TempDir(), "--http", "127.0.0.1:0"}, args...)...)
		assert.Equal(t, 1, result.Status, args)
		assert.Contains(t, result.Stderr, "with no authentication", args)
	}
}
