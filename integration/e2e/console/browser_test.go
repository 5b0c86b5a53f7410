//go:build e2e

package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func openBrowser(t testing.TB, url string) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(rig.Timeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Chromium refuses to start its sandbox as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	// The browser lasts as long as the context of its first action.
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(url)))
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Timeout)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Timeout)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// until waits for a JavaScript condition.
func (b *browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(rig.Timeout); !evaluate[bool](b, "Boolean("+condition+")"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never held. The page reads:\n%s", condition, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// sees waits for an element that holds the text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some((node) => node.textContent.includes(%q))", selector, text))
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// press sends a key's text with its keydown, as a keyboard does, so that the page can keep it from being typed.
func (b *browser) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = kb.Keys[key].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			require.NoError(b.t, err)
		}
	}
}

func (b *browser) visit(page string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("location.hash = %q", "#/"+page))
	name, _, _ := strings.Cut(page, "?")
	b.until(fmt.Sprintf("document.querySelector('main').dataset.page === %q", name))
}

// store appends made-up records to the audit stream, with times spread over the period that ends now.
func store(t testing.TB, natsURL string, count int, period time.Duration) {
	js, err := jetstream.New(rig.Connect(t, natsURL))
	require.NoError(t, err)
	start := time.Now().Add(-period)
	for i := range count {
		record := bus.Record{
			Time: start.Add(period / time.Duration(count) * time.Duration(i)), Tenant: fmt.Sprint("tenant-", i%20), Agent: fmt.Sprint("agent-", i%7),
			Point: bus.BeforeTool, Event: bus.EventRef{ID: fmt.Sprint("event-", i), Source: "/made-up"}, Run: bus.Run{ID: fmt.Sprint("run-", i/50), User: "u-1"},
			Name: fmt.Sprint("tool-", i), Verdict: bus.Continue, Enforced: true, DurationUS: int64(20 + i%300), Worker: "made-up", Seq: int64(i + 1),
			Hooks: []bus.HookRun{{Name: "pii", Outcome: bus.OutcomeContinue, DurationUS: 9}, {Name: "rules", Outcome: bus.OutcomeContinue, DurationUS: 4}},
		}
		_, err := js.PublishAsync(record.Subject(), record.Encode())
		require.NoError(t, err)
		if i%1000 == 999 || i == count-1 {
			<-js.PublishAsyncComplete()
		}
	}
}
