//go:build e2e

package faults

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// BenchmarkServeAuditModes gives what strict audit costs under serve. Each round is a short run
// of both modes, so that a change in the machine's load reaches both alike.
func BenchmarkServeAuditModes(b *testing.B) {
	const inFlight, callsEach = 64, 64
	args := bus.JSON(`{"note":"` + strings.Repeat("The customer asks where the parcel is and when it will come. ", 16) + `"}`)
	var runs [2]struct {
		pid          int
		client       *agentclient.Client
		cpu, elapsed float64
	}
	for i, mode := range []string{"async", "strict"} {
		served := rig.Serve(b, "{hooks: [{name: pii, type: redact}], audit: {mode: "+mode+"}}")
		client, err := agentclient.New(rig.Connect(b, served.NATS), agentclient.Options{Tenant: "acme", Agent: "bot"})
		require.NoError(b, err)
		runs[i].pid, runs[i].client = served.PID(), client
	}
	for round := 0; b.Loop(); round++ {
		for turn := range runs {
			run := &runs[(round+turn)%2]
			cpu := func() float64 { return rig.CPUSeconds(b, run.pid) + rig.CPUSeconds(b, os.Getpid()) }
			before, started := cpu(), time.Now()
			var callers sync.WaitGroup
			for range inFlight {
				callers.Go(func() {
					for range callsEach {
						event := &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "lookup", Args: args}}}
						assert.Equal(b, bus.Continue, run.client.Decide(b.Context(), event).Verdict)
					}
				})
			}
			callers.Wait()
			run.cpu, run.elapsed = run.cpu+cpu()-before, run.elapsed+time.Since(started).Seconds()
		}
	}
	calls := float64(b.N * inFlight * callsEach)
	b.ReportMetric(1e6*runs[0].cpu/calls, "async-cpu-µs/call")
	b.ReportMetric(1e6*runs[1].cpu/calls, "strict-cpu-µs/call")
	b.ReportMetric(runs[0].elapsed/runs[1].elapsed, "strict/async-rate")
}
