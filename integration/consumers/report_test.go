package consumers

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
)

const pricedChain = `
prices: {m: {input: 0.037, output: 1.913}}
hooks:
  - {name: ask, type: approval, tools: [refund]}
  - {name: spend, type: budget, timeout: 1m, with: {unit: usd, limit: 1000}}
`

type figures struct {
	Calls  int64   `json:"calls"`
	Tokens int64   `json:"input_tokens"`
	Cost   bus.USD `json:"cost_usd"`
}

func run(t *testing.T, natsURL string, args ...string) string {
	t.Helper()
	result := rig.Run(t, "", append(args, "--nats", natsURL)...)
	require.Zero(t, result.Status, result.Stderr)
	return result.Stdout
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func get(t *testing.T, url, token string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

// makeModelCall sends some events twice at once, and some after events again later. It returns the input tokens and the cost.
func makeModelCall(t *testing.T, client *agentclient.Client, random *rand.Rand, id string) (int64, int64) {
	usage := bus.Usage{InputTokens: 1 + random.Int64N(5000), OutputTokens: random.Int64N(500)}
	send := func(point bus.Point) {
		e := &bus.Event{Point: point, ID: id + string(point), AttemptID: id, Data: bus.Data{CallID: id, Model: bus.Model{Name: "m"}}}
		if point.IsAfter() {
			e.Result = bus.Result{Output: bus.String("ok"), Usage: &usage}
		}
		if d := client.Decide(t.Context(), e); d.Verdict != bus.Continue {
			assert.Fail(t, "a call was denied", d.Reason)
		}
	}
	for _, point := range []bus.Point{bus.BeforeModel, bus.AfterModel} {
		var copies sync.WaitGroup
		for range 1 + random.IntN(5)/4 {
			copies.Go(func() { send(point) })
		}
		copies.Wait()
	}
	if random.IntN(10) == 0 {
		send(bus.AfterModel)
	}
	return usage.InputTokens, 37*usage.InputTokens + 1913*usage.OutputTokens
}

func TestReportBudgetMetricsAndConsoleAgreeUnderRetriesAndKills(t *testing.T) {
	url, config := rig.StartNATS(t).URL, rig.WriteFile(t, "hookrail.yaml", pricedChain)
	workers := []*rig.Process{rig.Worker(t, url, "-c", config), rig.Worker(t, url, "-c", config)}
	consumer, _ := consume(t, url, config)
	client, err := agentclient.New(rig.Connect(t, url), agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(t, err)
	defer func() { _ = client.Close(context.Background()) }()

	refund := func() bus.Decision {
		return client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, ID: "refund", Data: bus.Data{Tool: bus.Tool{Name: "refund"}}})
	}
	for range 5 {
		require.NotNil(t, refund().Interrupt)
	}

	var calls, tokens, cost atomic.Int64
	var killing atomic.Bool
	var callers sync.WaitGroup
	killing.Store(true)
	for caller := range 32 {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(caller)))
			for i := 0; !t.Failed() && (killing.Load() || calls.Load() < 2500); i++ {
				used, paid := makeModelCall(t, client, random, fmt.Sprint(caller, "-", i))
				calls.Add(1)
				tokens.Add(used)
				cost.Add(paid)
			}
		})
	}
	for kill := range int64(4) {
		await(t, "more calls", func() bool { return t.Failed() || calls.Load() > 500*(kill+1) })
		workers[kill%2].Kill()
		workers[kill%2] = rig.Worker(t, url, "-c", config)
	}
	consumer.Kill()
	killing.Store(false)
	_, metricsURL := consume(t, url, config)
	callers.Wait()
	run(t, url, "approvals", "approve", refund().Interrupt.ID)
	require.Equal(t, bus.Continue, refund().Verdict)
	want := figures{calls.Load() + 1, tokens.Load(), bus.USD(cost.Load())}
	rig.AwaitIndex(t, url)

	assert.Equal(t, []figures{want}, decode[[]figures](t, run(t, url, "report", "--json")))

	link := rig.Start(t, nil, rig.Hookrail(t), "gateway", "--nats", url, "--http", "127.0.0.1:0").Await(`The console is at (\S+)#token=(\S+)`)
	assert.Equal(t, want, decode[struct {
		Total figures `json:"total"`
	}](t, get(t, link[1]+"api/history?range=1h", link[2])).Total)
	assert.Equal(t, want, decode[struct {
		Sum figures `json:"sum"`
	}](t, get(t, link[1]+"api/report?range=1h&by=model", link[2])).Sum)

	store, err := state.New(rig.Connect(t, url))
	require.NoError(t, err)
	await(t, "the budget and the metric to have "+want.Cost.String(), func() bool {
		balances, err := store.Budgets(t.Context(), "acme", "")
		require.NoError(t, err)
		sample := regexp.MustCompile(`(?m)^hookrail_cost_usd_total\S* (\S+)`).FindStringSubmatch(get(t, metricsURL+"/metrics", "") + "\nhookrail_cost_usd_total 0")
		dollars, err := strconv.ParseFloat(sample[1], 64)
		require.NoError(t, err)
		return balances[0].Used == cost.Load() && int64(math.Round(dollars*1e9)) == cost.Load()
	})
}

// storeUsers stores a model call of each user, and then enough other records to fill a segment of the index.
func storeUsers(t *testing.T, natsURL string, users ...string) {
	js, err := bus.JetStream(rig.Connect(t, natsURL))
	require.NoError(t, err)
	for i := range 5000 {
		r := bus.Record{Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Verdict: bus.Continue, Worker: "w", Seq: int64(i + 1)}
		if i < len(users) {
			r.Point, r.Run.User, r.Result = bus.AfterModel, users[i], &bus.RecordedResult{Usage: &bus.Usage{InputTokens: 3}, CostUSD: new(bus.USD(100 - i))}
		}
		_, err := js.PublishAsync(r.Subject(), r.Encode())
		require.NoError(t, err)
		if i%1000 == 999 {
			<-js.PublishAsyncComplete()
		}
	}
}

func TestAUserWhoMayNotReadTheIndexGetsWholeAnswers(t *testing.T) {
	server := rig.StartNATS(t, "-c", rig.WriteFile(t, "nats.conf", `no_auth_user: all
authorization {users: [{user: all}, {user: older, password: older, permissions: {publish: {deny: ["$JS.API.STREAM.INFO.HOOKRAIL_INDEX"]}}}]}`))
	consume(t, server.URL, rig.WriteFile(t, "hookrail.yaml", "hooks: []"))
	storeUsers(t, server.URL, "ada")
	rig.AwaitIndex(t, server.URL)
	older := strings.Replace(server.URL, "//", "//older:older@", 1)
	assert.Contains(t, run(t, older, "audit", "--user", "ada"), "user=ada")
	assert.Equal(t, run(t, server.URL, "report"), run(t, older, "report"))
	assert.Contains(t, server.Output(), "Publish Violation")
}

func TestReportKeepsUsersTextAsText(t *testing.T) {
	url := rig.StartNATS(t).URL
	run(t, url, "setup")
	assert.Equal(t, "[]\n", run(t, url, "report", "--json"))
	storeUsers(t, url, "=1+1", " @SUM(1)", "-2", "a;+3", "\t=4", "Zoë, \"Z\"", "\x1b[2J")
	rows, err := csv.NewReader(strings.NewReader(run(t, url, "report", "--by", "User", "--point", "after_model", "--csv"))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"user", "calls", "denied", "input_tokens", "output_tokens", "cost_usd", "unpriced_calls", "last_seen"}, rows[0])
	assert.Equal(t, []string{"'=1+1", "1", "0", "3", "0", "0.0000001", "0"}, rows[1][:7])
	for i, want := range []string{"' @SUM(1)", "'-2", "a;'+3", `\t=4`, "Zoë, \"Z\"", `\x1b[2J`} {
		assert.Equal(t, want, rows[i+2][0])
	}
	assert.NotContains(t, run(t, url, "report", "--by", "user"), "\x1b")
	first := decode[[]map[string]any](t, run(t, url, "report", "--by", "user,fields.team", "--json"))[0]
	assert.Equal(t, []any{"=1+1", "", 1e-7}, []any{first["user"], first["fields.team"], first["cost_usd"]})
	assert.Contains(t, rig.Run(t, "", "report", "--by", "colour").Stderr, `"colour" is not one of`)
}
