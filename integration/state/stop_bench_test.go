package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
)

// BenchmarkStopReach times a stop over three worker processes, from the operator's call until
// the start of a run of denials so long that every worker has all but surely had a part in it.
func BenchmarkStopReach(b *testing.B) {
	// The server picks a worker at random, and (2/3)^50 is under one in 10^8.
	const inARow = 50
	f := oneServer(b)
	f.start(b, 3, "hooks: []")
	client, scope, by := f.client(b, "acme"), state.Scope{Tenant: "acme"}, state.Operator{Name: "ada"}
	reach := func(start time.Time, code bus.Code) (took time.Duration) {
		for like := 0; like < inARow; {
			require.Less(b, time.Since(start), rig.Timeout)
			if client.Decide(b.Context(), beforeTool("t", `{}`)).Code != code {
				like = 0
			} else if like++; like == 1 {
				took = time.Since(start)
			}
		}
		return took
	}
	var total, worst time.Duration
	for b.Loop() {
		start := time.Now()
		require.NoError(b, f.store.Stop(b.Context(), scope, by))
		took := reach(start, bus.CodeStopped)
		total, worst = total+took, max(worst, took)
		require.NoError(b, f.store.Resume(b.Context(), scope, by))
		reach(time.Now(), "")
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "mean-ms")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
	b.ReportMetric(0, "ns/op")
}
