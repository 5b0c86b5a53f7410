package access

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func token(letter string) string { return strings.Repeat(letter, 24) }

func load(t *testing.T, text string) (*Tokens, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokens.yml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func with(header string, values ...string) *http.Request {
	return &http.Request{Header: http.Header{header: values}}
}

func TestTokensOfEachSpellingAndKind(t *testing.T) {
	t.Setenv("BOT_TOKEN", token("b")+"\n")
	clean := fmt.Sprintf(`version: 1
agents:
  - {token: %s, tenant: acme}
  - token: ${BOT_TOKEN}
    tenant: acme
    agent: bot
    user: 007
  - {sha256: %X, tenant: other}
  - {sha256: %x, tenant: blank}
operators:
  - {name: on-call, token: %s}
`, token("a"), sha256.Sum256([]byte(token("c"))), sha256.Sum256(nil), token("o"))
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n")} {
		tokens, err := load(t, text)
		require.NoError(t, err)
		for value, want := range map[string]Grant{
			"Bearer " + token("a"):  {Tenant: "acme"},
			"bearer  " + token("b"): {Tenant: "acme", Agent: "bot", User: "007"},
			token("c"):              {Tenant: "other"},
		} {
			grant, err := tokens.Agent(with("Hookrail-Token", value), "Hookrail-Token")
			require.NoError(t, err)
			assert.Equal(t, want, grant)
		}
		for _, values := range [][]string{nil, {""}, {"Bearer "}, {token("o")}, {token("a") + "a"}, {token("a"), token("c")}} {
			_, err := tokens.Agent(with("Authorization", values...), "Authorization")
			require.ErrorIs(t, err, ErrUnknownToken)
		}
		operator, err := tokens.Operator(token("o"))
		require.NoError(t, err)
		assert.Equal(t, "on-call", operator.Name)
		_, err = tokens.Operator(token("a"))
		require.ErrorIs(t, err, ErrUnknownToken)
	}
}

func TestWithNoFileAgentsAreUnboundAndNobodyIsAnOperator(t *testing.T) {
	tokens, err := Load("")
	require.NoError(t, err)
	grant, err := tokens.Agent(with("Authorization"), "Authorization")
	require.NoError(t, err)
	assert.Zero(t, grant)
	_, err = tokens.Operator(token("o"))
	require.ErrorIs(t, err, ErrUnknownToken)
}

func TestBadFilesNameTheCauseAndNoToken(t *testing.T) {
	const agents, operator = "version: 1\nagents:\n", "version: 1\noperators:\n- {name: a, token: SECRET, "
	for text, want := range map[string]string{
		"":                                                 "is empty",
		"SECRET":                                           "line 1: expected the keys",
		"agents: []":                                       "version: 1",
		"version: 2":                                       "version: 1",
		"version: 1":                                       "no token",
		"version: 1\n---\nSECRET":                          "one YAML document",
		"version: 1\nagents: SECRET":                       "line 2: expected a list",
		agents + "- SECRET: acme":                          "line 3: unknown key",
		agents + "- token: *SECRET":                        "in quotes",
		agents + "\t- token: SECRET":                       "this file has tabs",
		"version:\u00a01\nagents: SECRET":                  "no-break spaces",
		agents + "- token: [SECRET]":                       "must be text",
		agents + "- token: SECRET":                         "needs a tenant",
		agents + "- token: ${SECRET}":                      "is not set",
		agents + "- token: SECRET${A}":                     "the whole of token",
		agents + "- {tenant: a}":                           "one of token and sha256",
		agents + "- {token: zzzz, tenant: a}":              "at least 16",
		agents + "- {sha256: SECRET, tenant: a}":           "64 hexadecimal",
		agents + "- {token: SECRET, tenant: a.b}":          "name must be",
		agents + "- {token: SECRET, tenant: a, agent: }":   "agent must be text, and not blank",
		agents + "- {token: SECRET, tenant: a, tenant: b}": "tenant is given twice",
		agents + "- {token: SECRET, tenant: a}\noperators:\n- {token: SECRET, name: b}": "line 5: the same token is listed at line 3",
		"version: 1\noperators:\n- token: SECRET":                                       "needs a name",
		operator + "tenants: []}":                                                       "tenants must list one or more",
		operator + "tenants: }":                                                         "tenants must list one or more",
		operator + "tenants: [a, 'SECRET*']}":                                           "tenants must list one or more",
		operator + "groups: {SECRET: a}}":                                               "groups must list one or more",
		operator + "read_only: SECRET}":                                                 "true or false",
		operator + "tenant: a}":                                                         "unknown key",
		strings.Repeat("#", maxFileBytes+1):                                             "1 MiB",
	} {
		_, err := parse([]byte(strings.ReplaceAll(text, "SECRET", token("z"))))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "zzzz")
	}
}

func TestBind(t *testing.T) {
	grant := Grant{Tenant: "acme", User: "u-1"}
	event := bus.Event{Agent: "bot"}
	require.NoError(t, grant.Bind(&event))
	assert.Equal(t, []string{"acme", "bot", "u-1"}, []string{event.Tenant, event.Agent, event.Run.User})
	require.NoError(t, Grant{}.Bind(&event))
	assert.Equal(t, "acme", event.Tenant)

	require.ErrorContains(t, Grant{Tenant: "Acme"}.Bind(&event), "another tenant")
	require.ErrorContains(t, Grant{Agent: "other"}.Bind(&event), "another agent")
	require.ErrorContains(t, Grant{User: "u-2"}.Bind(&event), "another run.user")
}

func TestListeningOffLoopbackNeedsTokens(t *testing.T) {
	var none *Tokens
	for _, address := range []string{"127.0.0.1:80", "127.9.9.9:0", "[::1]:80", "LocalHost:80"} {
		require.NoError(t, none.CheckListen(address))
	}
	for _, address := range []string{":80", "0.0.0.0:80", "[::]:80", "192.0.2.1:80", "localhost.example:80", ""} {
		require.ErrorContains(t, none.CheckListen(address), "--tokens")
		require.NoError(t, new(Tokens).CheckListen(address))
	}
}

func TestOtherSitesPagesAreRefused(t *testing.T) {
	for _, c := range []struct {
		tokens                      *Tokens
		method, host, header, value string
		want                        int
	}{
		{nil, "POST", "127.0.0.1:80", "Accept", "*/*", 404},
		{nil, "POST", "[::1]", "Sec-Fetch-Site", "same-origin", 404},
		{nil, "POST", "localhost:80", "Sec-Fetch-Site", "same-site", 403},
		{nil, "POST", "localhost:80", "Origin", "https://site.example", 403},
		{nil, "POST", "site.example", "Sec-Fetch-Site", "same-origin", 403},
		{nil, "GET", "127.0.0.1.site.example", "Accept", "*/*", 403},
		{new(Tokens), "POST", "hookrail.example", "Accept", "*/*", 404},
		{new(Tokens), "POST", "hookrail.example", "Sec-Fetch-Site", "cross-site", 403},
	} {
		request := httptest.NewRequestWithContext(t.Context(), c.method, "http://"+c.host+"/", nil)
		request.Header.Set(c.header, c.value)
		response := httptest.NewRecorder()
		c.tokens.Protect(http.NotFoundHandler()).ServeHTTP(response, request)
		assert.Equal(t, c.want, response.Code, "%+v", c)
	}
}

func TestARefusedFileLeavesTheOldTokensAndAListedOperatorEndsTheMadeOne(t *testing.T) {
	tokens, err := load(t, "version: 1\nagents: [{tenant: acme, token: "+token("a")+"}]")
	require.NoError(t, err)
	signIn, made := tokens.SignIn("127.0.0.1:1")
	var log strings.Builder
	tokens.reload([]byte("version: 1\noperators: ["), nil, slog.New(slog.NewTextHandler(&log, nil)))
	assert.Contains(t, log.String(), "refused")
	_, err = tokens.Agent(with("Authorization", token("a")), "Authorization")
	require.NoError(t, err)
	_, err = signIn(made)
	require.NoError(t, err)

	for _, text := range []string{"version: 1\noperators: [{name: dana, token: " + token("o") + "}]", "version: 1"} {
		tokens.reload([]byte(text), nil, slog.New(slog.DiscardHandler))
		_, err = signIn(made)
		require.ErrorIs(t, err, ErrUnknownToken)
	}
}
