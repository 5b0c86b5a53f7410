//go:build e2e

package console

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestAWaitingCallerIsOneRowAndOneCall(t *testing.T) {
	served, client, b := start(t)
	b.click(".empty pre")
	client.Decide(t.Context(), call("search", `{}`, "r-2"))
	b.sees("td.name", "search")

	ask := func() bus.Decision {
		refund := call("refund", `{}`, "r-1")
		refund.ID = "waits"
		return client.Decide(t.Context(), refund)
	}
	for range 600 {
		ask()
	}
	require.Zero(t, rig.Run(t, "", "approvals", "approve", ask().Interrupt.ID, "--nats", served.NATS).Status)
	require.Equal(t, bus.Continue, ask().Verdict)
	b.visit("runs")
	b.until(`[...document.querySelectorAll('td[data-label=Calls]')].map((cell) => cell.textContent).join() === '1,1'`)
	b.visit("decisions")
	b.sees("td.name", "search")
	b.sees("td.why", "waited")
	assert.Equal(t, 1, evaluate[int](b, `[...document.querySelectorAll('td.name')].filter((cell) => cell.textContent === 'refund').length`))

	b.visit("run?tenant=acme&id=r-1")
	b.until(`[...document.querySelectorAll('td.name')].slice(-2).map((cell) => cell.textContent.split(' ').at(-1)).join() === 'refund,call'`)

	hourAgo := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	b.visit("decisions?user=r-1&since=" + hourAgo)
	b.until("document.querySelectorAll('tbody tr').length === 2")
	b.sees("td.name", "approved a call")
	b.sees("td.user", "r-1")
	assert.NotEmpty(t, evaluate[string](b, "document.querySelector('[name=since]').value"))
	b.visit("decisions?user=r-1&until=" + hourAgo)
	b.sees(".empty", "Nothing matches")
}

func TestRunsAreWholeAndKeptApartByTenant(t *testing.T) {
	served, client, b := start(t)
	client.Decide(t.Context(), call("first", `{}`, "run-1"))
	// Each of its runs has calls of twenty tenants.
	store(t, served.NATS, 200, 0)
	for i := range 2100 {
		client.Decide(t.Context(), call(fmt.Sprint("tool-", i), `{}`, "run-1"))
	}
	b.visit("run?id=run-1")
	b.until("document.querySelectorAll('a.main').length === 21")
	b.click(`a.main[href*="tenant=acme"]`)
	b.sees(".summary", "2,101")
	b.click(".pager button")
	b.sees(".timeline td.name", "first")
}

func TestAShadowHookIsFoundAndCountedUnderItsOwnVersion(t *testing.T) {
	served, client, b := start(t)
	client.Decide(t.Context(), call("<old", `{}`, "r-1"))
	client.Decide(t.Context(), call("search", `{}`, "r-1"))
	b.visit("decisions?hook=trial")
	b.sees("td.name", "<old")
	assert.Equal(t, 1, b.count("td.name"))

	const denied = `document.querySelector('tr[data-row$=" trial"] td[data-label=Denied]')?.textContent`
	b.visit("chain")
	b.until(denied + " === '1'")
	require.NoError(t, os.WriteFile(served.ConfigFile, []byte(strings.Replace(chain, "Not yet.", "Later.", 1)), 0o600))
	b.until(denied + " === ''")
	b.sees(".panel", "under version")
	b.sees(".panel", "The audit stream holds")
}

func TestSpendAndLongNamesReadWellAt800Pixels(t *testing.T) {
	served := rig.Serve(t, "prices: {m: {input: 2, output: 0}}\nhooks: []")
	b := openBrowser(t, linkOf(served.Process))
	client := newClient(t, served.NATS, strings.Repeat("agent-", 10))
	client.Decide(t.Context(), call("mcp__"+strings.Repeat("long_tool_name_", 8), `{}`, "r-1"))
	for _, model := range []string{"m", "m", "new"} {
		data := bus.Data{Run: bus.Run{User: "u-4"}, Model: bus.Model{Name: model}, Result: bus.Result{Usage: &bus.Usage{InputTokens: 750_000}}}
		client.Decide(t.Context(), &bus.Event{Point: bus.AfterModel, ID: model, Data: data})
	}
	b.sees("td.name", "mcp__")
	for _, width := range []int64{1280, 800} {
		b.do(chromedp.EmulateViewport(width, 800))
		assert.False(t, evaluate[bool](b, "[...document.querySelectorAll('td.name, td.who')].some((cell) => cell.scrollWidth > cell.clientWidth)"))
	}
	for _, page := range []string{"charts", "spend"} {
		b.visit(page)
		b.sees(".tile", "$1.50and 1 call with no price")
		assert.LessOrEqual(t, evaluate[int](b, "document.documentElement.scrollWidth"), 800)
	}
	b.sees("tbody tr", "u-4m1")
	b.click("[name=model]")
	b.press("new\r")
	b.sees(".tile", "$0.00and 1 call with no price")
}

func TestAServerThatHangsIsNotShownAsLive(t *testing.T) {
	served, _, b := start(t)
	b.sees(".live", "Live")
	served.Signal(syscall.SIGSTOP)
	defer served.Signal(syscall.SIGCONT)
	b.sees("#trouble", "not answering")
	assert.False(t, evaluate[bool](b, "document.querySelector('.live').checkVisibility()"))
	served.Signal(syscall.SIGCONT)
	b.until("!document.querySelector('#trouble').textContent")
}
