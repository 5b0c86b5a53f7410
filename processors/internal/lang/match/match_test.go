package match

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type row struct {
	a, b string
	want bool
}

func TestGlob(t *testing.T) {
	for _, r := range []row{
		{"", "", true}, {"*", "", true}, {"admin.*", "admin.a/b.c", true}, {"a*b*c", "abbcbc", true}, {"**x", "x", true},
		{"a", "A", false}, {"a?", "ab", false}, {"[a]", "a", false}, {"ab*ba", "aba", false}, {"admin.*", "admins", false},
		{strings.Repeat("*a", 50) + "b", strings.Repeat("a", 10_000), false},
	} {
		assert.Equal(t, r.want, Glob(r.a, r.b), r.a)
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { Glob("mcp__*__read*", "mcp__fs__read file") }))
}

func TestPath(t *testing.T) {
	for _, r := range []row{
		{".env", "/a/b/.env", true}, {".env", `C:\a\.ENV`, true}, {".env", "a/.env/.", true}, {".env", ".env::$DATA", true},
		{".env*", "./.env.local", true}, {"/etc/*", "/tmp/..//etc/a/b", true}, {".ssh/*", "/home/bo/.ssh/id", true},
		{"*/.ssh/*", ".ssh/id", true}, {"~/.aws/*", "/Users/bo/.aws/config", true}, {"~/.aws/*", "~/x/../.aws/config", true},
		{".env", ".env.example", false}, {".env", ".env/bin/python", false}, {"/etc/*", "/etc/../tmp/a", false},
		{".ssh/*", "/a/not.ssh/id", false}, {"/etc/*", "etc/a", false}, {"*", "", false},
	} {
		assert.Equal(t, r.want, Path(r.a, r.b), "%s %s", r.a, r.b)
	}
}

func TestWithin(t *testing.T) {
	for _, r := range []row{
		{"/srv/app", "/srv/app/", true}, {"//srv/./app/a/../b", "/srv/app", true}, {"a/b", "/srv/app", true}, {"../app/a", "/srv/app", true},
		{"/a", "/", true}, {`c:/Work/a`, `C:\work\`, true}, {"~/a/b", "~/a", true}, {"..a", ".", true}, {`\\host\share\a`, `\\host\share`, true},
		{"/srv/app-secrets", "/srv/app", false}, {"/srv/app/../x", "/srv/app", false}, {"../x", "/srv/app", false}, {"~/a", "/srv/app", false},
		{`..\x`, "/srv/app", false}, {`/srv/app\x`, "/srv/app", false}, {`/srv/app/a\b/../../x`, "/srv/app", false}, {"/SRV/app/a", "/srv/app", false},
		{`D:\work\a`, `C:\work`, false}, {`C:\work\..\x`, `C:\work`, false}, {`C:\a`, "/srv/app", false}, {"~/../x", "~", false},
		{"../x", ".", false}, {"/a", ".", false}, {"../x", "..", false}, {"", "/srv", false}, {"a", "", false}, {"file:///etc/passwd", "/srv", false},
	} {
		assert.Equal(t, r.want, Within(r.a, r.b), "%s %s", r.a, r.b)
	}
}

func TestHost(t *testing.T) {
	for _, r := range []row{
		{"HTTPS://bo:pw@API.Example.org.:8443/a", "*.example.org", true}, {"example.org:80/a", "Example.org", true}, {"//example.org", "example.org", true},
		{"http://[2001:DB8:0::1]:80/", "2001:db8::1", true}, {"http://[::ffff:192.0.2.1]/", "192.0.2.*", true},
		{"https://a.bücher.example", "*.xn--bcher-kva.example", true}, {"https://a.xn--bcher-kva.example", "*.bücher.example", true},
		{"https://example。org", "example.org", true}, {`https://a_b.example/?q=a\b c`, "a_b.example", true},
		{"https://example.org@other.example/", "example.org", false}, {"https://other.example#@example.org", "example.org", false},
		{"https://example.org.other.example", "*.example.org", false}, {"https://example.org", "*.example.org", false},
		{"other.example/?u=https://example.org", "example.org", false}, {"file:///a", "*", false}, {"/a", "*", false},
	} {
		got, err := Host(r.a, r.b)
		require.NoError(t, err, r.a)
		assert.Equal(t, r.want, got, r.a)
	}
	for _, url := range []string{
		`https://secret.example\@b.example`, "https://sec\tret.example", "https:secret.example", "https:///secret.example", "https://a@b@secret.example",
		"https://secret%2eexample", "http://0xc0000201/", "http://192.0.513/", "http://0300.0.2.1/", "http://secret.example:x/", "http://[secret]/",
	} {
		_, err := Host(url, "*")
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "secret")
	}
}
