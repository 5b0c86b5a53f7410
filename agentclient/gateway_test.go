package agentclient_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

func decideOverHTTP(t *testing.T, gateway agentclient.Gateway) bus.Decision {
	client, err := agentclient.ConnectGateway(gateway, agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: time.Minute, FailOpen: true})
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Close(t.Context())) }()
	return client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "t"}}})
}

func TestAGatewayIsSentTheSameEventUntilItDecides(t *testing.T) {
	bodies := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/base/v1/events?agent=bot&tenant=acme Bearer k", r.URL.String()+" "+r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		decision := bus.Decision{Verdict: bus.Deny, Code: bus.CodePolicy}
		switch len(bodies) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			decision.Code = bus.CodeOverloaded
		}
		_, _ = w.Write(decision.Encode(bus.Structured).Data)
	}))
	defer server.Close()
	assert.Equal(t, bus.CodePolicy, decideOverHTTP(t, agentclient.Gateway{URL: server.URL + "/base/", Token: "k"}).Code)
	require.Len(t, bodies, 4)
	first := <-bodies
	assert.Equal(t, []string{first, first, first}, []string{<-bodies, <-bodies, <-bodies})
}

func TestOnlyAnAbsentGatewayFailsOpen(t *testing.T) {
	for status, want := range map[int]string{200: "not a decision", 401: "token", 403: "status 403", 307: "status 307", 429: "status 429", 503: ""} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}))
		decision := decideOverHTTP(t, agentclient.Gateway{URL: server.URL})
		server.Close()
		assert.Equal(t, status == 503, decision.Verdict == bus.Continue, status)
		assert.Contains(t, decision.Reason, want)
	}
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	decision := decideOverHTTP(t, agentclient.Gateway{URL: untrusted.URL})
	assert.Equal(t, bus.Deny, decision.Verdict)
	assert.Contains(t, decision.Reason, "certificate")
}

// ConnectGateway makes no request, so none of these addresses is dialled.
func TestABadGatewayIsRefusedAndNotQuoted(t *testing.T) {
	for _, gateway := range []agentclient.Gateway{
		{URL: "http://hooks.invalid"}, {URL: "https://bo:tulip42@hooks.invalid"}, {URL: "hooks.invalid"}, {URL: "https://hooks.invalid", Token: "tulip42\n"},
	} {
		_, err := agentclient.ConnectGateway(gateway, agentclient.Options{Tenant: "acme", Agent: "bot"})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "tulip42")
	}
}
