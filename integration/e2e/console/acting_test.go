//go:build e2e

package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(rig.Timeout):
		t.Fatal("nothing came")
	}
	return value
}

// retype replaces what a field holds.
func (b *browser) retype(selector, text string) {
	b.t.Helper()
	b.click(selector)
	evaluate[bool](b, "(document.activeElement.select(), true)")
	b.press(text)
}

// tapAt clicks an element's middle as if at a given time, which is what the page goes by.
func (b *browser) tapAt(selector string, at time.Time) {
	b.t.Helper()
	middle := evaluate[[2]float64](b, fmt.Sprintf(`(() => {
		const node = document.querySelector(%q);
		node.scrollIntoView({ block: 'center' });
		const box = node.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`, selector))
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: kind, X: middle[0], Y: middle[1], Button: "left", ClickCount: 1, Timestamp: input.TimeSinceEpoch(float64(at.UnixMicro()) / 1e6),
		})
		require.NoError(b.t, err)
	}
}

func TestAnApproverOnAPhoneFollowsALinkAndLowersARefund(t *testing.T) {
	links := make(chan string, 99)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct {
			Data bus.Record `json:"data"`
		}
		if assert.NoError(t, json.UnmarshalRead(r.Body, &notice)) {
			links <- notice.Data.Interrupt.URL
		}
	}))
	t.Cleanup(chat.Close)
	const public = "https://hooks.example.org"
	token := strings.Repeat("finance", 3)
	served := rig.Serve(t, `
hooks: [{name: refunds, type: approval, with: {once: true, approvers: [finance], show: [tool.args.to], message: Refunds need a second look.}}]
observers: [{name: chat, type: webhook, when: interrupt.kind == "approval", with: {url: "`+chat.URL+`"}}]`, "--public-url", public,
		"--tokens", rig.WriteFile(t, "tokens.yaml", "version: 1\noperators: [{name: dana, tenants: [acme], groups: [finance], token: "+token+"}]"))
	paid, done := make(chan string, 9), make(chan error, 1)
	client := newClient(t, served.NATS, "bot")
	go func() {
		tool := bus.Tool{Name: "refund", Args: bus.JSON(`{"order":12345678901234567891,"to":"bo@example.org","amount":900,"lines":[{"sku":"a,1"}]}`)}
		_, err := client.CallTool(t.Context(), agentclient.ToolCall{Tool: tool}, func(_ context.Context, tool bus.Tool) (bus.JSON, error) {
			paid <- string(tool.Args)
			return nil, nil
		})
		done <- err
	}()

	b := openBrowser(t, "about:blank")
	b.do(chromedp.EmulateViewport(360, 740), chromedp.Navigate(strings.Replace(receive(t, links), public, served.HTTP, 1)))
	b.sees("label", "Operator token")
	b.press(token + "\r")
	b.sees(".shown", "bo@example.org")
	assert.LessOrEqual(t, evaluate[int](b, "document.documentElement.scrollWidth"), 360)

	first := time.Now()
	b.tapAt("button.approve", first)
	b.sees("dialog", "Approve refund?")
	b.tapAt("dialog button.primary", first.Add(200*time.Millisecond))
	require.True(t, evaluate[bool](b, "document.querySelector('dialog button.primary')?.disabled === false"), "a double tap approved")

	b.click("dialog summary")
	b.retype("[data-argument=amount]", "4,5\r")
	b.sees("dialog p.problem", "must be a number")
	b.retype("[data-argument=amount]", "45.50")
	b.tapAt("dialog button.primary", time.Now().Add(time.Second))
	require.NoError(t, receive(t, done))
	assert.Equal(t, `{"order":12345678901234567891,"to":"bo@example.org","amount":45.50,"lines":[{"sku":"a,1"}]}`, <-paid)
	assert.Empty(t, paid, "the tool ran once")
	assert.Empty(t, links, "there was one notification")
	b.sees(".approval", "As dana edited it")
}

func TestEveryApprovalCanBeReachedAndReadAfterItIsDecided(t *testing.T) {
	served := rig.Serve(t, chain)
	client := newClient(t, served.NATS, "bot")
	var last string
	for i := range 250 {
		last = client.Decide(t.Context(), call("refund", fmt.Sprintf(`{"order":"o-%d"}`, i), "u-4")).Interrupt.ID
	}
	b := openBrowser(t, served.HTTP+"/console/#/approval?id="+last)
	b.sees("label", "Operator token")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(linkOf(served.Process)))
	b.sees(".approval pre", "o-249")

	b.visit("approvals?offset=220")
	b.sees(".pager", "221–240 of 250")
	b.click(".pager a:last-child")
	b.sees(".approval pre", "o-249")
	b.press("/o-217\r")
	b.until("document.querySelectorAll('.approval').length === 1")
	b.click("button.decline")
	b.press("Ask al@example.org first.\r")
	b.sees(".empty", "Nothing matches")
	b.click(".segments a:last-child")
	b.sees("tbody tr", "u-4")
	b.click("a.main")
	for _, text := range []string{"o-217", "u-4", "local", "Ask al@example.org first."} {
		b.sees(".approval", text)
	}
}

func TestAStopOfAnUnknownNameOrAWholeTenantMustBeConfirmed(t *testing.T) {
	served, client, b := start(t)
	client.Decide(t.Context(), call("other", `{}`, "r-1"))
	b.sees("tbody tr", "other")
	b.visit("stops")
	b.click("button.danger")
	b.until("document.querySelector('#known-tenants option[value=acme]')")
	b.press("acme\r")
	b.until("document.activeElement.id === 'confirm-tenant' && document.querySelector('#known-agents option[value=bot]')")
	b.retype("[name=agent]", "bto\r")
	b.sees("dialog .check", "No call has come from acme/bto")
	assert.Contains(t, fetch(t, linkOf(served.Process), "stops"), `"total":0`)

	b.retype("[name=agent]", "\b")
	b.retype("#confirm-tenant", "acme\r")
	b.sees("tbody tr", "acme")
}

func TestAKeyIsFundedOnceAndOnlyInTheBudgetInForce(t *testing.T) {
	served, _, b := start(t)
	b.visit("budgets")
	b.click("button.fund")
	evaluate[bool](b, `(() => {
		const real = fetch;
		window.fetch = async (url, options) => {
			const answer = await real(url, options);
			if (options.method !== 'POST') return answer;
			window.fetch = real;
			throw new Error('lost');
		};
		return true;
	})()`)
	b.press("\tacme\tu-9\t6\r")
	b.sees("dialog p.problem", "cannot be reached")
	b.retype("[name=amount]", "6\r")
	b.until("!document.querySelector('dialog')")
	b.sees("td[data-label=Limit]", "10")
	b.click("button.top-ups")
	assert.Equal(t, 1, b.count("dialog tbody tr"))
	b.click("dialog tbody button")
	b.sees("dialog", "goes down by 6")
	b.press("\r")
	b.sees("td[data-label=Limit]", "4")

	for _, config := range []string{"hooks: [{name: calls, type: budget, with: {unit: tokens, limit: 4}}]", chain, "hooks: []"} {
		require.NoError(t, os.WriteFile(served.ConfigFile, []byte(config), 0o600))
		b.until(fmt.Sprintf("document.querySelector('tbody tr').textContent.includes('no longer in force') === %t", config != chain))
		assert.Equal(t, config == chain, b.count("tbody button") > 0)
	}
}
