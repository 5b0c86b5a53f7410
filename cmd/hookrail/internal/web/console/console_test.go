package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestEveryEndpointNeedsAnOperatorsToken(t *testing.T) {
	f := serve(t, "hooks: []")
	for method, paths := range map[string][]string{
		http.MethodGet:  {"session", "decisions", "decisions/1", "history?range=1h", "report", "runs", "workers", "attention", "approvals", "budgets", "stops"},
		http.MethodPost: {"approvals/x/approve", "approvals/x/decline", "budgets/set", "budgets/top-up", "stop", "resume"},
	} {
		for _, path := range paths {
			for _, token := range []string{"", agentToken, operatorToken + "x"} {
				assert.Equal(t, http.StatusUnauthorized, f.send(method, root+"api/"+path, `{"tenant":"acme"}`, token).Code, path)
			}
		}
	}
	assert.Empty(t, get[list[state.Stop]](f, "stops").Items)
	assert.Equal(t, "dana", get[session](f, "session").Operator)
}

func TestATokenIsMadeOnlyOnLoopbackWithNoOperator(t *testing.T) {
	f := serve(t, "hooks: []")
	assert.Equal(t, root, f.console.Link())
	f.mount(loadTokens(t, ""), "192.0.2.1:8080")
	assert.Equal(t, root, f.console.Link())

	f.mount(nil, "127.0.0.1:8080")
	_, token, found := strings.Cut(f.console.Link(), "#token=")
	require.True(t, found)
	assert.JSONEq(t, `{"operator":"local"}`, f.send(http.MethodGet, root+"api/session", "", token).Body.String())
	assert.Equal(t, http.StatusUnauthorized, f.send(http.MethodGet, root+"api/session", "", "").Code)
	assert.Equal(t, http.StatusForbidden, f.send(http.MethodGet, root+"api/session", "", token, "Host", "rebound.example").Code)
}

func TestAnotherSiteCanNeitherActNorFrame(t *testing.T) {
	f := serve(t, "hooks: []")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
		assert.Equal(t, http.StatusForbidden, f.send(http.MethodPost, root+"api/stop", `{"tenant":"acme"}`, operatorToken, header...).Code)
	}
	assert.Empty(t, get[list[state.Stop]](f, "stops").Items)
	first := f.send(http.MethodGet, root, "", "")
	assert.Equal(t, http.StatusOK, first.Code)
	assert.Contains(t, first.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
	assert.Equal(t, root, f.send(http.MethodGet, "/", "", "").Header().Get("Location"))
}

func TestBadRequestsAreRefused(t *testing.T) {
	f := serve(t, "hooks: []")
	for path, status := range map[string]int{
		"decisions?verdict=maybe": 400, "decisions?tenant=a.b": 400, "decisions?after=-1": 400, "decisions?limit=501": 400,
		"decisions/x": 400, "decisions/0": 404, "decisions/7": 404, "history?range=1y": 400,
		"decisions?since=yesterday": 400, "report?by=colour": 400, "runs?range=1y": 400,
	} {
		assert.Equal(t, status, f.send(http.MethodGet, root+"api/"+path, "", operatorToken).Code, path)
	}
	for body, cause := range map[string]string{
		"": "name a tenant", "{}": "name a tenant", `["private"]`: "one JSON object", `{"tenant": private}`: "one JSON object",
		`{"tenant":"acme","agnet":"private"}`: `unknown member \"agnet`, `{"tenant":"acme","by":"eve"}`: `unknown member \"by`,
		`{"tenant":["private"]}`: `\"tenant\" has the wrong type`, `{"tenant":"acme"}` + strings.Repeat(" ", maxBodyBytes): "is over",
	} {
		answer := f.send(http.MethodPost, root+"api/stop", body, operatorToken)
		assert.Equal(t, http.StatusBadRequest, answer.Code)
		assert.Contains(t, answer.Body.String(), cause)
		assert.NotContains(t, answer.Body.String(), "private")
	}
	assert.Equal(t, http.StatusNotFound, f.post("resume", `{"tenant":"acme"}`))
}

func TestPagesCoverAStretchOnceEach(t *testing.T) {
	f := serve(t, "hooks: []")
	assert.Empty(t, get[page](f, "decisions").Rows)
	f.store(250, func(i int, r *bus.Record) {
		if i%2 == 1 {
			r.Verdict = bus.Deny
		}
	})
	var want, got []uint64
	for sequence := uint64(250); sequence > 40; sequence -= 2 {
		want = append(want, sequence)
	}
	for before := uint64(251); before != 0; {
		p := get[page](f, fmt.Sprintf("decisions?verdict=deny&limit=30&after=40&before=%d", before))
		require.LessOrEqual(t, len(p.Rows), 30)
		for _, r := range p.Rows {
			got = append(got, r.Sequence)
		}
		before = p.Next
	}
	assert.Equal(t, want, got)
	assert.Equal(t, page{Rows: []row{}, Last: 250}, get[page](f, "decisions?after=250"))
}

func TestOnlyADetailHasContentAndItKeepsItsDigits(t *testing.T) {
	f := serve(t, "audit: {payloads: true}\nhooks: []")
	f.Client.Decide(t.Context(), toolEvent("pay", `{"n":12345678901234567891,"to":"bo@example.org"}`))
	f.Records(1)
	assert.Nil(t, get[page](f, "decisions").Rows[0].Record.Payload)
	d := get[detail](f, "decisions/1")
	assert.Contains(t, d.Payload, "12345678901234567891")
	assert.NotContains(t, d.Raw, "bo@example.org")
}

func TestActionsTakeEffectUnderTheTokensName(t *testing.T) {
	f := serve(t, `
hooks:
  - {name: ask, type: approval, tools: [refund]}
  - {name: spend, type: budget, with: {unit: usd, limit: 10, prices: {m: {input: 1, output: 0}}}}`)
	refund := toolEvent("refund", `{"to":"bo@example.org"}`)
	refund.ID = "e-1"
	id := f.Client.Decide(t.Context(), refund).Interrupt.ID
	assert.NotContains(t, get[list[state.Approval]](f, "approvals").Items[0].Preview, "bo@example.org")
	assert.Equal(t, attention{Approvals: 1}, get[attention](f, "attention"))
	require.Equal(t, http.StatusOK, f.post("approvals/"+id+"/decline", `{"reason":"Too much."}`))
	assert.Equal(t, http.StatusConflict, f.post("approvals/"+id+"/approve", `{}`))
	assert.Equal(t, bus.CodeApprovalDeclined, f.Client.Decide(t.Context(), refund).Code)

	call := bus.Data{CallID: "c", Model: bus.Model{Name: "m", ContextTokens: 4_000_000}}
	f.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeModel, Data: call})
	require.Equal(t, http.StatusOK, f.post("budgets/set", `{"tenant":"acme","hook":"spend","amount":"6"}`))
	require.Equal(t, http.StatusOK, f.post("budgets/top-up", `{"tenant":"acme","hook":"spend","amount":"2"}`))
	held := get[budgets](f, "budgets")
	assert.Equal(t, []any{"4.00", "8.00", 0.5}, []any{held.Items[0].Used, held.Items[0].Limit, held.Items[0].Share})

	require.Equal(t, http.StatusOK, f.post("stop", `{"tenant":"acme","agent":"bot"}`))
	assert.Equal(t, attention{Stops: 1}, get[attention](f, "attention"))
	require.Equal(t, http.StatusOK, f.post("resume", `{"tenant":"acme","agent":"bot"}`))

	var actions []string
	for _, r := range get[page](f, "decisions").Rows {
		if r.Action != nil {
			actions = append(actions, r.Action.By+" "+r.Action.Action)
		}
	}
	assert.Equal(t, []string{"dana resume", "dana stop", "dana top_up", "dana set_limit", "dana decline"}, actions)
	assert.Len(t, get[[]worker.Status](f, "workers")[0].Hooks, 2)
}
