package speed

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const budgetChain = `
hooks:
  - {name: pii, type: redact}
  - {name: size, type: token_limit, with: {limit: 8000}}
  - {name: spend, type: budget, tenants: [budget], with: {limit: 1000000000000, window: day}}
`

// BenchmarkHotBudget sends the same calls, each a before and an after event, through two workers with and without one budget key.
func BenchmarkHotBudget(b *testing.B) {
	d := deploy(b)
	processes := map[string]int{"server": d.server.PID(), "worker 1": d.addWorker(budgetChain).PID(), "worker 2": d.addWorker(budgetChain).PID()}
	client, err := agentclient.New(d.conn, agentclient.Options{Tenant: "plain", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(b, err)
	call := func(tenant string, n int64) error {
		id := strconv.FormatInt(n, 10)
		prompt := bus.JSON(`[{"role":"user","content":"Where is my order? It was due on Monday."}]`)
		for _, event := range []*bus.Event{
			{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", ContextTokens: 299, MaxOutputTokens: 1, Prompt: prompt}}},
			{Point: bus.AfterModel, Data: bus.Data{Model: bus.Model{Name: "m"}, Result: bus.Result{Output: bus.String("ok"), Usage: &bus.Usage{InputTokens: 200}}}},
		} {
			event.Tenant, event.CallID = tenant, id
			if decision := client.Decide(b.Context(), event); decision.Verdict != bus.Continue {
				return errors.New(decision.Reason)
			}
		}
		return nil
	}
	var charged int
	inRounds(b, []row{{"One hot budget with its settlements, against the same chain without it", "budget rate", "plain rate", 0.5, false}}, func(f figures) {
		for _, tenant := range []string{"plain", "budget"} {
			m := f.withCPU(b, tenant, processes, func() measured {
				return closedLoop(b, inFlight, *measure, func(n int64) error { return call(tenant, n) })
			})
			if f[tenant+" rate"] = m.rate; tenant == "budget" {
				charged += m.calls
			}
		}
	})
	require.Contains(b, rig.Run(b, "", "budgets", "--nats", d.server.URL, "--json").Stdout, strconv.Itoa(200*charged))
}
