//go:build e2e

package modelapi

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/integration/scenarios/corpus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// wordTimes returns when the first text came, and when each word was whole.
func wordTimes(b *testing.B, words []string, arrivals []arrival) (first float64, times []float64) {
	got, whole := "", 0
	for _, a := range arrivals {
		if got == "" {
			first = a.MS
		}
		for got += a.Text; len(times) < len(words) && whole+len(words[len(times)]) <= len(got); times = append(times, a.MS) {
			whole += len(words[len(times)])
		}
	}
	require.Equal(b, strings.Join(words, ""), got)
	return first, times
}

// BenchmarkFirstText compares the proxy, with redact on, to a direct call. The provider sends a word of prose every 20 ms.
func BenchmarkFirstText(b *testing.B) {
	words := wordsOf(corpus.Prose)[:40]
	provider := startWriter(b, words, steadily)
	proxy, _ := startProxy(b, hooktest.Serve(b, masking), provider.URL)
	for _, sdk := range sdkStreams {
		inGo := func(b *testing.B, url string) (arrivals []arrival) {
			start := time.Now()
			require.NoError(b, sdk.stream(b.Context(), ask{target: target{url, proxy.client}}, func(text string) {
				arrivals = append(arrivals, arrival{time.Since(start).Seconds() * 1000, text})
			}))
			return arrivals
		}
		measure := func(b *testing.B, both func() (direct, proxied []arrival)) {
			var directly, added, late []float64
			for b.Loop() {
				direct, proxied := both()
				directFirst, directTimes := wordTimes(b, words, direct)
				first, times := wordTimes(b, words, proxied)
				directly, added = append(directly, directFirst), append(added, first-directFirst)
				for i := range times {
					late = append(late, (times[i]-directTimes[i])/float64(wordEvery.Milliseconds()))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(directly), "direct-first-ms")
			b.ReportMetric(median(added), "added-first-ms")
			b.ReportMetric(median(late), "median-words-late")
		}
		b.Run("go/"+sdk.name, func(b *testing.B) {
			measure(b, func() (direct, proxied []arrival) { return inGo(b, provider.URL), inGo(b, proxy.url) })
		})
		b.Run("node/"+sdk.name, func(b *testing.B) {
			measure(b, func() (direct, proxied []arrival) {
				// Node's first call also loads its HTTP client, and is not counted.
				replies := streamInNode(b, sdk.name, provider.URL, provider.URL, proxy.url)
				return replies[1].Arrivals, replies[2].Arrivals
			})
		})
	}
}

// drain reads a stream with no SDK, whose own cost would hide the proxy's, and checks that it is whole and masked.
func drain(b *testing.B, to target, path string) {
	req, err := http.NewRequestWithContext(b.Context(), http.MethodPost, to.url+path, strings.NewReader(`{"model":"m-1","stream":true}`))
	if !assert.NoError(b, err) {
		return
	}
	response, err := to.client.Do(req)
	if !assert.NoError(b, err) {
		return
	}
	defer func() { _ = response.Body.Close() }()
	var stream strings.Builder
	_, err = io.Copy(&stream, response.Body)
	text := stream.String()
	assert.NoError(b, err)
	assert.True(b, response.StatusCode == http.StatusOK && !strings.Contains(text, "event: error") && strings.Contains(text, "call_2") &&
		!strings.Contains(text, "ple.org"), text[max(0, len(text)-300):])
}

// BenchmarkLongReply sends prose with an address in every paragraph, four bytes to an event, as fast as it is taken.
func BenchmarkLongReply(b *testing.B) {
	hooks, paragraph := hooktest.Serve(b, masking), corpus.Prose+"Write to bo@example.org today. "
	for _, path := range []string{"/v1/chat/completions", "/v1/responses", "/v1/messages"} {
		for _, mode := range []string{"live", "held"} {
			for _, size := range []int{100_000, 1_000_000} {
				b.Run(fmt.Sprintf("%s/%s/%dKB", strings.Split(path, "/")[2], mode, size/1000), func(b *testing.B) {
					var pieces []string
					for piece := range slices.Chunk([]rune(strings.Repeat(paragraph, size/len(paragraph))), 4) {
						pieces = append(pieces, string(piece))
					}
					to, process := startProxy(b, hooks, startWriter(b, pieces, nil).URL, fmt.Sprint("--hold-streams=", mode == "held"))
					idle := process.MemoryMiB("VmHWM")
					for b.Loop() {
						drain(b, to, path)
					}
					b.ReportMetric(process.MemoryMiB("VmHWM")-idle, "added-MiB")
					b.ReportMetric(rig.CPUSeconds(b, process.PID())/float64(b.N), "proxy-cpu-s/op")
				})
			}
		}
	}
}

// Benchmark500Streams keeps 500 live streams open at once, each with a word every 20 ms.
func Benchmark500Streams(b *testing.B) {
	const streams = 500
	var open sync.WaitGroup
	provider := startWriter(b, wordsOf(strings.Repeat(corpus.Prose, 3))[:150], func(_ time.Time, word int) {
		if word == 0 {
			open.Done()
			open.Wait()
		}
		time.Sleep(wordEvery)
	})
	to, process := startProxy(b, hooktest.Serve(b, masking), provider.URL)
	b.Cleanup(to.client.CloseIdleConnections)
	idle := process.MemoryMiB("VmHWM")
	for b.Loop() {
		var ended sync.WaitGroup
		open.Add(streams)
		for range streams {
			ended.Go(func() { drain(b, to, "/v1/chat/completions") })
		}
		ended.Wait()
	}
	b.ReportMetric(idle, "idle-MiB")
	b.ReportMetric(process.MemoryMiB("VmHWM"), "peak-MiB")
}
