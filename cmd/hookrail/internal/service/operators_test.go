package service

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/worker"
)

// Everything that is the other tenant's has "globex" in its name.
const sharedChain = `
audit: {payloads: true}
hooks:
  - {name: globex-trial, type: deny, mode: shadow, tenants: [globex]}
  - {name: globex-quota, type: budget, tenants: [globex], with: {unit: calls, limit: 50}}
  - {name: quota, type: budget, tenants: [acme, globex, initech], with: {unit: calls, limit: 50, per: run.user}}
  - {name: ask, type: approval, tools: ["*-refund"], with: {approvers: [finance], show: [tool.args.to]}}`

var operators = map[string]string{
	"all": "groups: [finance]", "acme": "tenants: [acme], groups: [finance]", "two": "tenants: [initech, acme], groups: finance",
	"reader": "read_only: true, groups: [finance]", "payee": "user: acme-user, groups: [finance]", "outsider": "groups: [support]",
}

func tokenOf(name string) string { return name + strings.Repeat("-", 16) }

type site struct {
	*Service
	t          *testing.T
	tokensFile string
	// pending holds the id of each tenant's waiting approval.
	pending map[string]string
}

func (s *site) writeTokens(operators map[string]string) {
	text := "version: 1\nagents:\n"
	for _, tenant := range []string{"acme", "globex"} {
		text += fmt.Sprintf("- {tenant: %s, token: %s}\n", tenant, tokenOf("agent-"+tenant))
	}
	text += "operators:\n"
	for name, limits := range operators {
		text += fmt.Sprintf("- {name: %s, token: %s, %s}\n", name, tokenOf(name), limits)
	}
	require.NoError(s.t, os.WriteFile(s.tokensFile, []byte(text), 0o600))
}

// openSite gives each tenant a call that went on, one that waits, a top-up and a stop.
func openSite(t *testing.T) *site {
	s := &site{t: t, tokensFile: filepath.Join(t.TempDir(), "tokens.yaml"), pending: map[string]string{}}
	s.writeTokens(operators)
	tokens, err := access.Load(s.tokensFile)
	require.NoError(t, err)
	config := Config{HTTP: Listener{Address: "127.0.0.1:0"}, Drain: DefaultDrain, Logger: slog.New(slog.DiscardHandler)}
	s.Service, err = Serve(t.Context(), config, ServeOptions{DataDir: t.TempDir(), Tokens: tokens, Worker: worker.Options{ConfigText: sharedChain}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop(t.Context())) })
	for _, tenant := range []string{"acme", "globex"} {
		s.call(tenant, "search")
		s.pending[tenant] = s.call(tenant, "refund").Interrupt.ID
		s.expect(200, "all", "POST /console/api/budgets/top-up", `{"tenant":"`+tenant+`","hook":"quota","amount":"1"}`)
		s.expect(200, "all", "POST /console/api/stop", `{"tenant":"`+tenant+`","agent":"`+tenant+`-old"}`)
	}
	return s
}

func (s *site) send(as, route, body string) (int, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+tokenOf(as))
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(answer)
}

func (s *site) expect(status int, as, route, body string) string {
	s.t.Helper()
	got, answer := s.send(as, route, body)
	assert.Equal(s.t, status, got, "%s as %s: %.300s", route, as, answer)
	return answer
}

func (s *site) call(tenant, tool string) bus.Decision {
	var answer struct {
		Data bus.Decision `json:"data"`
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.expect(200, "agent-"+tenant, "POST /v1/events?agent="+tenant+"-bot", fmt.Sprintf(
		`{"specversion":"1.0","id":%[2]q,"source":"/t","type":"io.hookrail.before_tool.v1",
		"data":{"run":{"id":"r-1","user":"%[1]s-user"},"tool":{"name":"%[1]s-%[2]s","args":{"to":"bo@%[1]s.org","amount":9}}}}`, tenant, tool))), &answer))
	return answer.Data
}

// patternsOf finds the patterns in a ServeMux, which has no method that lists them.
func patternsOf(v reflect.Value, found map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			patternsOf(v.Elem(), found)
		}
	case reflect.Struct:
		if v.Type().Name() == "pattern" {
			found[v.FieldByName("str").String()] = true
			return
		}
		for i := range v.NumField() {
			patternsOf(v.Field(i), found)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			patternsOf(item, found)
		}
	}
}

func TestATokenForOneTenantFindsNothingOfAnotherOnAnyRoute(t *testing.T) {
	s := openSite(t)
	js, err := s.jetStream("test")
	require.NoError(t, err)
	unrecorded := bus.Op{Kind: bus.OpUnrecorded, ID: "u", Time: time.Now(), Data: bus.JSON(
		`{"worker":"w","counts":[{"tenant":"acme","cause":"overloaded","count":2},{"tenant":"globex","cause":"overloaded","count":700}]}`)}
	last, err := js.PublishMsg(t.Context(), unrecorded.Encode())
	require.NoError(t, err)

	// A probe is a request and its status. Its answer must hold want. With theirs, an operator of all tenants does find the other's.
	type probe struct {
		status     int
		path, body string
		want       string
		theirs     bool
	}
	const api = "/console/api/"
	open := func(path string) []probe { return []probe{{status: 200, path: path}} }
	lists := func(path, want string) []probe {
		return []probe{{200, path, "", want, true}, {status: 403, path: path + "?tenant=globex"}}
	}
	refused := func(path, body string) []probe { return []probe{{status: 403, path: path, body: body}} }
	const theirKey = `{"tenant":"globex","hook":"quota","amount":"1"}`
	routes := map[string][]probe{
		"GET /{$}": open("/"), "GET /console/": open("/console/app.js"), "GET /v1/openapi.json": open("/v1/openapi.json"),
		"GET /healthz": open("/healthz"), "GET /readyz": open("/readyz"), "GET /metrics": refused("/metrics", ""),
		"POST /v1/events":          {{status: 401, path: "/v1/events?tenant=globex&agent=a"}},
		"GET " + api + "session":   open(api + "session"),
		"GET " + api + "decisions": lists(api+"decisions", "acme-search"),
		"GET " + api + "budgets":   lists(api+"budgets", "acme-user"),
		"GET " + api + "senders":   lists(api+"senders", "acme-bot"),
		"GET " + api + "stops":     {{200, api + "stops", "", `"total":1`, true}},
		"GET " + api + "workers":   {{200, api + "workers", "", `"decided":0`, true}},
		"GET " + api + "attention": {{status: 200, path: api + "attention", want: `{"approvals":1,"stops":1}`}},
		"GET " + api + "history":   {{200, api + "history?range=1h", "", `"handled":0,"paused":1,"faults":0,"unrecorded":2,`, true}},
		"GET " + api + "report":    {{200, api + "report?by=user,tool", "", `"sum":{"calls":2,`, true}, {status: 403, path: api + "report?tenant=globex"}},
		"GET " + api + "storage":   {{status: 200, path: api + "storage", want: "{}"}},
		"GET " + api + "runs":      lists(api+"runs", "acme-user"),
		"POST " + api + "stop":     refused(api+"stop", `{"tenant":"globex"}`),
		"POST " + api + "resume":   refused(api+"resume", `{"tenant":"globex","agent":"globex-old"}`),
		"POST " + api + "budgets/set": append(refused(api+"budgets/set", theirKey),
			probe{status: 404, path: api + "budgets/set", body: `{"tenant":"acme","hook":"nope","amount":"1"}`}),
		"POST " + api + "budgets/top-up":    refused(api+"budgets/top-up", theirKey),
		"POST " + api + "budgets/take-back": refused(api+"budgets/take-back", theirKey),
	}
	for _, prefix := range []string{api, "/v1/"} {
		theirs := prefix + "approvals/" + s.pending["globex"]
		routes["GET "+prefix+"approvals"] = append(lists(prefix+"approvals", "bo@acme.org"), probe{200, prefix + "approvals?find=globex&status=all", "", `"total":0`, true})
		routes["GET "+prefix+"approvals/{id}"] = []probe{{403, theirs, "", "", true}}
		routes["POST "+prefix+"approvals/{id}/approve"] = refused(theirs+"/approve", "")
		routes["POST "+prefix+"approvals/{id}/decline"] = refused(theirs+"/decline", "")
	}
	for sequence := range last.Sequence {
		path := fmt.Sprint(api, "decisions/", sequence+1)
		p := probe{status: 404, path: path}
		if status, entry := s.send("all", "GET "+path, ""); status == 200 && strings.Contains(entry, `"tenant":"acme"`) {
			p.status, p.want = 200, "acme"
		}
		routes["GET "+api+"decisions/{sequence}"] = append(routes["GET "+api+"decisions/{sequence}"], p)
	}

	served := map[string]bool{}
	patternsOf(reflect.ValueOf(s.web.mux), served)
	require.ElementsMatch(t, slices.Collect(maps.Keys(served)), slices.Collect(maps.Keys(routes)), "every route needs a probe")
	for pattern, probes := range routes {
		method, _, _ := strings.Cut(pattern, " ")
		for _, p := range probes {
			for _, as := range []string{"acme", "two"} {
				answer := s.expect(p.status, as, method+" "+p.path, p.body)
				assert.NotContains(t, answer, "globex", "%s as %s", p.path, as)
				assert.Contains(t, answer, p.want, "%s as %s", p.path, as)
			}
			if p.theirs {
				assert.Contains(t, s.expect(200, "all", method+" "+p.path, ""), "globex", p.path)
			}
			if method == http.MethodPost && p.status == 403 {
				s.expect(403, "reader", method+" "+p.path, p.body)
			}
		}
	}
	s.expect(401, "nobody", "GET /metrics", "")
	s.expect(200, "reader", "GET /metrics", "")
}

func TestAChatBotDecidesThroughTheAPIAsItIsDescribed(t *testing.T) {
	s := openSite(t)
	api, err := openapi3.NewLoader().LoadFromData([]byte(s.expect(200, "", "GET /v1/openapi.json", "")))
	require.NoError(t, err)
	described := func(status int, as, route, body string) string {
		t.Helper()
		answer := s.expect(status, as, strings.Replace(route, "{id}", s.pending["acme"], 1), body)
		method, path, _ := strings.Cut(route, " ")
		var value any
		require.NoError(t, json.Unmarshal([]byte(answer), &value))
		schema := api.Paths.Find(path).GetOperation(method).Responses.Status(status).Value.Content.Get("application/json").Schema
		require.NoError(t, schema.Value.VisitJSON(value))
		return answer
	}
	const approve, decline = "POST /v1/approvals/{id}/approve", "POST /v1/approvals/{id}/decline"
	described(401, "agent-acme", "GET /v1/approvals", "")
	assert.Contains(t, described(200, "acme", "GET /v1/approvals", ""), s.pending["acme"])
	for _, as := range []string{"reader", "payee", "outsider"} {
		assert.NotContains(t, described(200, as, "GET /v1/approvals/{id}", ""), "bo@acme.org")
		described(403, as, approve, "")
		described(403, as, decline, "")
	}
	assert.Contains(t, described(200, "acme", "GET /v1/approvals/{id}", ""), "bo@acme.org")
	described(400, "acme", approve, `{"arguments":{}}`)
	described(400, "acme", decline, `{"args":{}}`)
	assert.Contains(t, described(200, "acme", approve, `{"reason":"Half.","args":{"to":"[REDACTED]","amount":4.50}}`), `"status":"approved"`)
	described(409, "all", decline, "")
	assert.Contains(t, string(s.call("acme", "refund").Changes.Tool), `{"to":"bo@acme.org","amount":4.50}`)
	assert.NotContains(t, s.expect(200, "all", "GET /console/api/decisions", ""), "bo@acme.org")
	s.pending["acme"] = "none"
	described(404, "acme", approve, "")
}

func TestATokenIsRevokedWhenTheFileChanges(t *testing.T) {
	s := openSite(t)
	await := func(status int, as, route string) {
		t.Helper()
		require.Eventually(t, func() bool { got, _ := s.send(as, route, ""); return got == status }, time.Minute, 20*time.Millisecond)
	}
	s.writeTokens(map[string]string{"all": "tenants: [acme]"})
	await(401, "acme", "GET /v1/approvals")
	s.expect(403, "all", "GET /v1/approvals?tenant=globex", "")
	require.NoError(t, os.WriteFile(s.tokensFile, []byte("version: 1\n"), 0o600))
	await(401, "all", "GET /v1/approvals")
	s.expect(401, "agent-acme", "POST /v1/events", "")
}
