package security

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
)

func (f *fleet) gatewayAndConsoleWork(t *testing.T) {
	gateway := f.Start("gateway", "gateway", "--http", "127.0.0.1:0")
	link := gateway.Await(`The console is at (http://[^/]+)(/\S*)#token=(\S+)`)
	api := link[2] + "api/"
	send := func(method, path, body string) string {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, link[1]+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		if strings.HasPrefix(path, api) {
			request.Header.Set("Authorization", "Bearer "+link[3])
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		answer := string(must(io.ReadAll(response.Body)))
		require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", path, answer)
		return answer
	}

	assert.Contains(t, send(http.MethodPost, "/v1/events?tenant=globex&agent=web",
		`{"specversion":"1.0","id":"web-1","source":"/web","type":"io.hookrail.before_tool.v1","data":{"tool":{"name":"read"}}}`), `"verdict":"continue"`)
	agent := f.Agent(t, support)
	pause := agent.Decide(t.Context(), toolCall("refund-2", "refund", `{}`)).Interrupt
	require.NotNil(t, pause)
	send(http.MethodPost, api+"approvals/"+pause.ID+"/approve", `{}`)
	assert.Equal(t, bus.Continue, agent.Decide(t.Context(), toolCall("refund-2", "refund", `{}`)).Verdict)
	send(http.MethodPost, api+"budgets/top-up", `{"tenant":"acme","hook":"quota","amount":"1"}`)
	send(http.MethodPost, api+"stop", `{"tenant":"initech"}`)
	send(http.MethodPost, api+"resume", `{"tenant":"initech"}`)
	all := f.recorded(t, "web-1")
	record := all[slices.IndexFunc(all, func(e audit.Entry) bool { return e.Record != nil })]
	for _, page := range []string{"decisions", fmt.Sprint("decisions/", record.Sequence), "history?range=5m", "report?by=user", "runs", "workers", "attention", "approvals", "budgets", "stops"} {
		send(http.MethodGet, api+page, "")
	}
	assert.NotContains(t, gateway.Output(), "Violation")
}
