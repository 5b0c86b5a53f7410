//go:build e2e

package console

import (
	"flag"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

var records = flag.Int("records", 1_000_000, "how many records the benchmark's audit stream holds")

func BenchmarkConsole(b *testing.B) {
	server := rig.StartNATS(b)
	rig.Worker(b, server.URL)
	store(b, server.URL, *records, 20*time.Hour)
	rig.Start(b, nil, rig.Hookrail(b), "consume", "--nats", server.URL)
	rig.AwaitIndex(b, server.URL)
	// Each turn has a new gateway, which has read nothing yet and whose port the browser has not seen.
	onNewGateway := func(b *testing.B, measure func(link string)) {
		for b.Loop() {
			b.StopTimer()
			gateway := rig.Start(b, nil, rig.Hookrail(b), "gateway", "--nats", server.URL, "--http", "127.0.0.1:0")
			link := linkOf(gateway)
			b.StartTimer()
			measure(link)
			b.StopTimer()
			gateway.Kill()
			b.StartTimer()
		}
	}

	// From opening the printed link until the newest hundred decisions are in the page.
	b.Run("first page", func(b *testing.B) {
		tab := openBrowser(b, "about:blank")
		onNewGateway(b, func(link string) {
			tab.do(chromedp.Navigate(link))
			tab.until("document.querySelectorAll('td.name').length === 100")
		})
	})
	b.Run("first page's data", func(b *testing.B) {
		onNewGateway(b, func(link string) { fetch(b, link, "decisions") })
	})
	b.Run("whole history", func(b *testing.B) {
		onNewGateway(b, func(link string) { fetch(b, link, "history?range=24h") })
		b.ReportMetric(float64(*records*b.N)/b.Elapsed().Seconds(), "records/s")
	})
}
