//go:build e2e

package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const chain = `
audit: {payloads: true}
hooks:
  - {name: trial, type: deny, mode: shadow, tools: ["<*"], with: {reason: "<b>Not yet.</b>"}}
  - {name: no-shell, type: deny, tools: [shell], with: {reason: No shell here.}}
  - {name: ask, type: approval, tools: [refund, "<*"]}
  - {name: calls, type: budget, tools: [search], with: {unit: calls, limit: 4, per: run.user}}
`

func newClient(t *testing.T, natsURL, agent string) *agentclient.Client {
	client, err := agentclient.New(rig.Connect(t, natsURL), agentclient.Options{
		Tenant: "acme", Agent: agent, Timeout: rig.Timeout, OnPause: func(context.Context, bus.Interrupt) {},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

func call(name, args, run string) *bus.Event {
	return &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: run, User: run}, Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}}
}

func start(t *testing.T) (*rig.Served, *agentclient.Client, *browser) {
	served := rig.Serve(t, chain)
	b := openBrowser(t, linkOf(served.Process))
	b.sees(".empty", "/v1/events")
	return served, newClient(t, served.NATS, "bot"), b
}

func TestADenialAppearsLive(t *testing.T) {
	served, client, b := start(t)
	assert.NotContains(t, evaluate[string](b, "location.href"), "token")
	client.Decide(t.Context(), call("shell", `{}`, "r-1"))
	b.sees("tr[data-verdict=deny]", "No shell here.")
	newClient(t, served.NATS, "second").Decide(t.Context(), call("search", `{}`, "r-1"))
	b.sees("tbody tr", "second")

	b.press("/acme\tbot\r")
	b.until("location.hash.includes('agent=bot') && document.querySelectorAll('tbody tr').length === 1")
	b.press("\x1bj\r")
	b.sees("table.list tr", "no-shell")
	b.click(`.facts a[href^="#/run"]`)
	b.sees(".summary", "bot → second")
	b.visit("charts")
	b.sees(".tile", "50% of calls")
}

func TestApprovingResumesAWaitingClient(t *testing.T) {
	_, client, b := start(t)
	done := make(chan string, 1)
	go func() {
		tool := bus.Tool{Name: "refund", Args: bus.JSON(`{"order":12345678901234567891,"to":"bo@example.org"}`)}
		result, err := client.CallTool(t.Context(), agentclient.ToolCall{Tool: tool}, func(context.Context, bus.Tool) (bus.JSON, error) { return bus.String("refunded"), nil })
		done <- fmt.Sprint(bus.Text(result.Output), " ", err)
	}()
	b.press("4")
	b.sees(".approval pre", "12345678901234567891")
	assert.NotContains(t, evaluate[string](b, "document.body.textContent"), "bo@example.org")
	b.click("button.approve")
	b.sees("dialog", "Approve refund?")
	require.Empty(t, done)
	b.press("Checked.\r")
	select {
	case result := <-done:
		assert.Equal(t, "refunded <nil>", result)
	case <-time.After(rig.Timeout):
		t.Fatal("the client still waits")
	}
	b.visit("decisions")
	b.sees("tbody tr", "local approved a call")
}

func TestStopResumeAndTopUp(t *testing.T) {
	_, client, b := start(t)
	gets := func(code bus.Code) func() bool {
		return func() bool { return client.Decide(t.Context(), call("other", `{}`, "r-1")).Code == code }
	}
	require.True(t, gets("")())
	b.sees("tbody tr", "other")
	b.visit("stops")
	b.click("button.danger")
	b.press("not a name\tbot")
	b.click("dialog .check input")
	b.press("\r")
	b.sees("dialog p.problem", "invalid")
	b.click("dialog button.plain")
	b.until("!document.querySelector('dialog')")
	b.click("button.danger")
	b.press("acme\tbot\r")
	require.Eventually(t, gets(bus.CodeStopped), rig.Timeout, 20*time.Millisecond)
	b.sees("tbody tr", "local")
	b.press("j\r")
	b.sees("dialog", "agent bot of acme")
	b.press("\r")
	require.Eventually(t, gets(""), rig.Timeout, 20*time.Millisecond)

	client.Decide(t.Context(), call("search", `{}`, "r-1"))
	b.visit("budgets")
	b.sees("tbody tr", "25%")
	b.press("j\r6\r")
	b.sees("tbody tr", "10%")
}

func TestMarkupStaysTextOnEveryPageAtPhoneWidth(t *testing.T) {
	_, client, b := start(t)
	const markup = `<img src=x onerror=document.title='ran'>`
	long := markup + strings.Repeat("w", 150)
	require.NotNil(t, client.Decide(t.Context(), call(long, `{"a":"`+markup+"\u202e"+`"}`, long)).Interrupt)
	client.Decide(t.Context(), call("search", `{}`, long))
	b.do(chromedp.EmulateViewport(360, 740))
	check := func(selector, text string) {
		t.Helper()
		b.sees(selector, text)
		assert.Zero(t, b.count("main img, main b b"))
		assert.NotEqual(t, "ran", evaluate[string](b, "document.title"))
		assert.LessOrEqual(t, evaluate[int](b, "document.documentElement.scrollWidth"), 360, "%s scrolls sideways", selector)
	}
	check("td.name", markup)
	b.press("jj\r")
	check("h1", markup)
	b.click(`.facts a[href^="#/run"]`)
	check(".timeline", markup)
	b.visit("runs")
	check("a.main", markup)
	b.visit("approvals")
	check(".approval pre", markup+`\u{202e}`)
	b.visit("budgets")
	check("td", markup)
	b.visit("chain")
	check("td", "<b>Not yet.</b>")
	check("td", markup)
}

func TestOnlyAnOperatorsTokenOpensTheConsole(t *testing.T) {
	agent, operator := strings.Repeat("agent", 4), strings.Repeat("operator", 3)
	tokens := rig.WriteFile(t, "tokens.yaml", "version: 1\nagents: [{tenant: acme, token: "+agent+"}]\noperators: [{name: dana, token: "+operator+"}]")
	served := rig.Serve(t, chain, "--tokens", tokens)
	link := linkOf(served.Process)
	b := openBrowser(t, link)
	b.sees("label", "Operator token")
	assert.Equal(t, http.StatusUnauthorized, evaluate[int](b, "fetch('api/decisions').then((r) => r.status)"))
	b.press(agent + "\r")
	b.sees(".problem", "not an operator")
	b.press(operator + "\r")
	b.sees("#operator", "dana")

	// Even a page that has learnt the token gets nothing.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>Another site</p>") }))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	for _, request := range []string{`api/decisions', {`, `api/stop', {method: 'POST', body: '{"tenant":"acme"}', `} {
		script := "fetch('" + link + request + "headers: {Authorization: 'Bearer " + operator + "'}}).then(() => 'answered', () => 'blocked')"
		assert.Equal(t, "blocked", evaluate[string](b, script))
	}
	assert.Contains(t, fetch(t, link+"#token="+operator, "stops"), `"total":0`)
}

func TestABurstDuringAnOutageIsBoundedAndLosesNothing(t *testing.T) {
	served := rig.Serve(t, chain)
	token := strings.Repeat("operator", 3)
	tokens := rig.WriteFile(t, "tokens.yaml", "version: 1\noperators: [{name: dana, token: "+token+"}]")
	gateway := func(address string) *rig.Process {
		return rig.Start(t, nil, rig.Hookrail(t), "gateway", "--nats", served.NATS, "--tokens", tokens, "--http", address)
	}
	first := gateway("127.0.0.1:0")
	link := linkOf(first)
	newClient(t, served.NATS, "bot").Decide(t.Context(), call("shell", `{}`, "r-1"))
	b := openBrowser(t, link+"#token="+token)
	b.sees("td.name", "shell")

	first.Kill()
	b.sees("#trouble", "cannot be reached")
	store(t, served.NATS, 250, 0)
	gateway(strings.Split(link, "/")[2])
	b.sees("tr.gap", "passed over")
	assert.Equal(t, 101, b.count("td.name"), "one page of the burst, and the earlier row")
	b.until("!document.querySelector('#trouble').textContent")
	for _, rows := range []int{201, 251} {
		b.click("tr.gap button")
		b.until(fmt.Sprint("new Set([...document.querySelectorAll('td.name')].map((cell) => cell.textContent)).size === ", rows))
	}
	assert.Equal(t, 251, b.count("tbody tr"))

	b.press("p")
	store(t, served.NATS, 20_000, 0)
	b.sees("td.name", "tool-19999")
	assert.LessOrEqual(t, b.count("tbody tr"), 201)
}
