package state

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// agentRun is one run of an agent that sends a third of its events twice.
type agentRun struct {
	*rand.Rand
	t      *testing.T
	client *agentclient.Client
	id     string
	calls  *atomic.Int64
}

// call makes a tool call that ends with result, and checks that it goes on only if allowed.
func (r *agentRun) call(allowed bool, tool, args string, result bus.Result) {
	event := beforeTool(tool, args)
	event.ID, event.Run = fmt.Sprint(r.calls.Add(1)), bus.Run{ID: r.id, User: r.id}
	event.CallID = event.ID
	for _, point := range []bus.Point{bus.BeforeTool, bus.AfterTool} {
		if event.Point = point; point.IsAfter() {
			event.ID, event.Result = event.ID+"/after", result
		}
		for range 1 + r.IntN(3)/2 {
			decision := r.client.Decide(r.t.Context(), event)
			assert.False(r.t, decision.Code.Transient(), decision.Reason)
			assert.Equal(r.t, allowed, decision.Verdict == bus.Continue, "%s: %s %s", r.id, tool, args)
		}
		if !allowed {
			return
		}
	}
}

func (r *agentRun) sometimesFails() bus.Result {
	return bus.Result{Error: []string{"", "failed"}[r.IntN(2)]}
}

// recipeModels are the recipes of docs/recipes.md in their order, each as plain code that makes a call and says whether it may go on.
var recipeModels = []func(r *agentRun, counts map[int]int){
	func(r *agentRun, lookedUp map[int]int) {
		order, result := r.IntN(6), r.sometimesFails()
		if args := fmt.Sprintf(`{"order_id":%d}`, order); r.IntN(2) == 0 {
			r.call(lookedUp[order] > 0, "refund", args, result)
		} else if r.call(true, "get_order", args, result); result.Error == "" {
			lookedUp[order]++
		}
	},
	func(r *agentRun, refunded map[int]int) {
		order := r.IntN(12)
		r.call(refunded[order] == 0, "refund", fmt.Sprintf(`{"order_id":"%s-%d"}`, r.id, order), bus.Result{})
		refunded[order]++
	},
	func(r *agentRun, read map[int]int) {
		if r.IntN(8) > 0 {
			r.call(read[0] == 0, "fetch", `{}`, bus.Result{})
			return
		}
		r.call(true, "read_inbox", `{}`, r.sometimesFails())
		read[0]++
	},
	func(r *agentRun, made map[int]int) {
		query := r.IntN(3)
		r.call(made[query] < 5, "search", fmt.Sprintf(`{"q":%d}`, query), bus.Result{})
		made[query]++
	},
	func(r *agentRun, cents map[int]int) {
		amount, result := r.IntN(20000), r.sometimesFails()
		fits := cents[0]+amount <= 50000
		if r.call(fits, "refund", fmt.Sprintf(`{"amount":%d.%02d}`, amount/100, amount%100), result); fits && result.Error == "" {
			cents[0] += amount
		}
	},
	func(r *agentRun, tested map[int]int) {
		switch result := r.sometimesFails(); r.IntN(3) {
		case 0:
			if r.call(true, "run_tests", `{}`, result); result.Error == "" {
				tested[0]++
			}
		case 1:
			r.call(true, "edit_file", `{}`, result)
			tested[0] = 0
		default:
			r.call(tested[0] > 0, "deploy", `{}`, result)
		}
	},
	func(r *agentRun, known map[int]int) {
		a, b := r.IntN(8), r.IntN(8)
		if r.IntN(3) > 0 {
			r.call(known[a] > 0 && known[b] > 0, "send_message", fmt.Sprintf(`{"to":[%d,%d]}`, a, b), bus.Result{})
			return
		}
		r.call(true, "list_contacts", `{}`, bus.Result{Output: bus.String(fmt.Sprintf(`[{"id":%d},{"id":%d}]`, a, b))})
		known[a], known[b] = 1, 1
	},
	func(r *agentRun, resets map[int]int) {
		r.call(resets[0] < 3, "reset_password", `{}`, bus.Result{})
		resets[0]++
	},
}

func TestEachRecipeAgreesWithItsModelUnderRetriesAndKills(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	recipes := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, recipes, len(recipeModels))
	config := "hooks:\n"
	for i, recipe := range recipes {
		// A run that passes midnight would start a new day's budget.
		file := rig.WriteFile(t, "recipe.yaml", regexp.MustCompile(`, window: day`).ReplaceAllString(recipe[1], ""))
		config += fmt.Sprintf("- {name: r%d, type: include, tenants: [t%[1]d], with: {file: '%s'}}\n", i, file)
	}
	f := oneServer(t)
	f.start(t, 3, config)

	var calls atomic.Int64
	var killing atomic.Bool
	var agents sync.WaitGroup
	killing.Store(true)
	for i, model := range recipeModels {
		client := f.client(t, fmt.Sprint("t", i))
		for agent := range 2 {
			agents.Go(func() {
				for n := 0; n == 0 || killing.Load(); n++ {
					run := &agentRun{rand.New(rand.NewPCG(uint64(agent), uint64(n))), t, client, fmt.Sprint("r", agent, "-", n), &calls}
					for counts, step := map[int]int{}, 0; step < 20; step++ {
						model(run, counts)
					}
				}
			})
		}
	}
	random := rand.New(rand.NewPCG(4, 4))
	for range 4 {
		before := calls.Load()
		assert.Eventually(t, func() bool { return calls.Load() > before+200 }, rig.Timeout, time.Millisecond)
		victim := random.IntN(3)
		f.workers[victim].Kill()
		f.workers[victim] = rig.Worker(t, f.url, f.args...)
	}
	killing.Store(false)
	agents.Wait()
	t.Logf("%d calls", calls.Load())
}

func TestTenParallelCallsAgainstACapOfFiveAndTheMemoryCommand(t *testing.T) {
	t.Parallel()
	f := oneServer(t)
	f.start(t, 3, `hooks: [{name: calls, type: remember}, {name: cap, type: deny, when: 'times("calls") > 5'}]`)
	client := f.client(t, "acme")
	var passed atomic.Int64
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			if client.Decide(t.Context(), beforeTool("pay", `{}`)).Verdict == bus.Continue {
				passed.Add(1)
			}
		})
	}
	calls.Wait()
	assert.EqualValues(t, 5, passed.Load())

	explained := rig.Run(t, "", "send", "--nats", f.url, "--tenant", "acme", "--tool", "pay", "--run", `{"id":"r"}`, "--explain")
	assert.Regexp(t, `cap +deny .*memory of calls: 6`, explained.Stdout)
	assert.Regexp(t, `calls +5 `, f.hookrail(t, "memory", "--tenant", "acme", "--key", "r"))
	assert.Contains(t, f.hookrail(t, "memory", "--tenant", "acme", "--key", "r", "--clear", "--by", "ada"), "Nothing is remembered")
	assert.Equal(t, bus.Continue, client.Decide(t.Context(), beforeTool("pay", `{}`)).Verdict)
	assert.Regexp(t, `ada +clear_memory +key=r`, f.hookrail(t, "audit"))
}
