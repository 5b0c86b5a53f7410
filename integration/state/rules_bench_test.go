package state

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// rates has each client's callers send events for half a second in turn, and returns decisions a second for each.
func rates(b *testing.B, callers int, event func(client, caller int, serial int64) *bus.Event, clients ...*agentclient.Client) []float64 {
	counts, took, serials := make([]atomic.Int64, len(clients)), make([]time.Duration, len(clients)), make([]int64, callers*len(clients))
	for b.Loop() {
		for i, client := range clients {
			var running sync.WaitGroup
			start := time.Now()
			for caller := range callers {
				running.Go(func() {
					for serial := &serials[i*callers+caller]; time.Since(start) < 500*time.Millisecond; *serial++ {
						if d := client.Decide(b.Context(), event(i, caller, *serial)); d.Verdict != bus.Continue {
							b.Error(d.Reason)
						}
						counts[i].Add(1)
					}
				})
			}
			running.Wait()
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	perSecond := make([]float64, len(clients))
	for i := range clients {
		perSecond[i] = float64(counts[i].Load()) / took[i].Seconds()
	}
	return perSecond
}

func orderCall(run string, serial int64) *bus.Event {
	event := beforeTool("refund", fmt.Sprintf(`{"order_id":%d,"amount":20,"note":"%s"}`, serial, strings.Repeat("The parcel came late. ", 36)))
	event.Run.ID = run
	return event
}

const memoryChain = `
hooks:
  - {name: pii, type: redact, points: [before_tool]}
  - {name: limit, type: deny, when: tool.args.amount > 500}
  - {name: seen, type: remember, tenants: ["m*"], with: {values: 'tool.args.?ids.orValue([tool.args.order_id])'}}
  - {name: loop, type: deny, tenants: ["m*"], when: 'times("seen", tool.args.order_id) > 5000'}
  - {name: cap, type: deny, tenants: ["m*"], when: 'times("seen") > 90000'}
  - {name: known, type: deny, tenants: ["m*"], when: '!remembered("seen")'}
`

// BenchmarkMemory has 1,000 runs at once, of 50 calls each, with and without one remember hook and three rules that read it.
func BenchmarkMemory(b *testing.B) {
	f := oneServer(b)
	f.start(b, 1, memoryChain)
	got := rates(b, 1000, func(_, caller int, serial int64) *bus.Event {
		return orderCall(fmt.Sprint(caller, "-", serial/50), serial)
	}, f.client(b, "plain"), f.client(b, "memory"))
	b.ReportMetric(got[0], "plain/s")
	b.ReportMetric(got[1], "memory/s")
	b.ReportMetric(got[1]/got[0], "ratio")
}

// BenchmarkReadMemory has 64 callers whose rule reads memory and stores nothing, each in a run of its own or all in one.
func BenchmarkReadMemory(b *testing.B) {
	f := oneServer(b)
	f.start(b, 1, `
hooks:
  - {name: pii, type: redact, points: [before_tool]}
  - {name: fetched, type: remember, tools: [fetch]}
  - {name: tainted, type: deny, tenants: ["m*"], when: 'remembered("fetched")'}
`)
	got := rates(b, 64, func(client, caller int, serial int64) *bus.Event {
		if client == 2 {
			return orderCall("shared", serial)
		}
		return orderCall(fmt.Sprint(caller), serial)
	}, f.client(b, "plain"), f.client(b, "many"), f.client(b, "merged"))
	b.ReportMetric(got[0], "plain/s")
	b.ReportMetric(got[1]/got[0], "own-key-ratio")
	b.ReportMetric(got[2]/got[0], "one-key-ratio")
}

// BenchmarkLargeMemory compares calls of runs that start with 100 values and with 10,000. A small run ends after 20 more.
func BenchmarkLargeMemory(b *testing.B) {
	const callers, smallRuns = 16, 100
	f := oneServer(b)
	f.start(b, 1, memoryChain)
	small, large := f.client(b, "m100"), f.client(b, "m10000")
	fill := func(client *agentclient.Client, run string, values int) {
		event := beforeTool("refund", fmt.Sprintf(`{"order_id":0,"amount":0,"ids":[%s]}`, strings.Join(strings.Fields(strings.Trim(fmt.Sprint(negatives(values)), "[]")), ",")))
		event.Run.ID = run
		require.Equal(b, bus.Continue, client.Decide(b.Context(), event).Verdict)
	}
	for caller := range callers {
		fill(large, fmt.Sprint(caller), 10_000)
		for run := range smallRuns {
			fill(small, fmt.Sprint(caller, "-", run), 100)
		}
	}
	got := rates(b, callers, func(client, caller int, serial int64) *bus.Event {
		if client == 1 {
			return orderCall(fmt.Sprint(caller), serial)
		}
		require.Less(b, serial/20, int64(smallRuns), "the small runs are used up; take a smaller -benchtime")
		return orderCall(fmt.Sprint(caller, "-", serial/20), serial)
	}, small, large)
	b.ReportMetric(got[0], "small/s")
	b.ReportMetric(got[1], "large/s")
	b.ReportMetric(got[0]/got[1], "cost-ratio")
}

func negatives(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = -1 - i
	}
	return numbers
}

// BenchmarkTeams compares a fleet with 200 teams' files of 20 hooks each, whose calls come from all of them, with a fleet that has one.
func BenchmarkTeams(b *testing.B) {
	var clients []*agentclient.Client
	var loading time.Duration
	counts := []int{1, 200}
	for _, teams := range counts {
		config := "hooks:\n- {name: secrets, type: redact, points: [before_tool]}\n"
		for team := range teams {
			rules := "hooks:\n"
			for i := range 20 {
				rules += fmt.Sprintf("- {name: r%d, type: deny, when: 'tool.args.amount > %d && run.role != \"r%[1]d\"'}\n", i, 1000+team)
			}
			config += fmt.Sprintf("- {name: t%d, type: include, tenants: [t%[1]d], with: {file: '%s'}}\n", team, rig.WriteFile(b, "team.yaml", rules))
		}
		binary, file := rig.Hookrail(b), rig.WriteFile(b, "hookrail.yaml", config)
		start := time.Now()
		require.Zero(b, rig.Exec(b, nil, "", binary, "check", file).Status)
		loading = time.Since(start)
		f := oneServer(b)
		f.start(b, 1, config)
		clients = append(clients, f.client(b, "t0"))
	}
	got := rates(b, 64, func(client, caller int, serial int64) *bus.Event {
		event := orderCall("r", serial)
		event.Tenant = fmt.Sprint("t", (int64(caller)*31+serial)%int64(counts[client]))
		return event
	}, clients...)
	b.ReportMetric(loading.Seconds(), "check-s")
	b.ReportMetric(got[0], "one/s")
	b.ReportMetric(got[1], "many/s")
	b.ReportMetric(got[1]/got[0], "ratio")
}
