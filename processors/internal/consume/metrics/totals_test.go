package metrics

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookrail/hookrail/bus"
)

func modelResult(id string) *bus.Record {
	return &bus.Record{
		Tenant: "acme", Agent: "bot", Point: bus.AfterModel, Event: bus.EventRef{ID: id, Source: "/bot"},
		Run: bus.Run{ID: "r-1", User: "ann"}, Name: "gpt", Verdict: bus.Continue, Enforced: true, DurationUS: 40,
		Hooks:  []bus.HookRun{{Name: "pii", Outcome: bus.OutcomeContinue, DurationUS: 20}},
		Result: &bus.RecordedResult{OK: true, DurationMS: 500, Usage: &bus.Usage{InputTokens: 100, OutputTokens: 10, CachedInputTokens: 60}},
	}
}

func toolResult(id, tool string, result bus.RecordedResult) *bus.Record {
	r := modelResult(id)
	r.Point, r.Name, r.Result = bus.AfterTool, tool, &result
	return r
}

// offline returns a Counter that is fed by hand.
func offline(config Config) *Counter {
	return &Counter{totals: newTotals(config.withDefaults()), caughtUp: true}
}

func (c *Counter) feedText(subject string, text []byte) {
	c.totals.read(subject, text, position{Seq: c.totals.position.Seq + 1})
}

func (c *Counter) feed(records ...*bus.Record) {
	for _, r := range records {
		if r.Worker == "" {
			r.Worker, r.Seq = "w", int64(c.totals.position.Seq)+1
		}
		c.feedText(r.Subject(), r.Encode())
	}
}

func TestEachKindOfMessageIsCounted(t *testing.T) {
	c := offline(Config{Labels: []string{"user", "fields.org"}})
	denied := &bus.Record{
		Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Name: "rm", Verdict: bus.Deny, Code: bus.CodePolicy, Hook: "no-rm", Enforced: true,
		Fields: map[string]bus.JSON{"org": bus.JSON(`"r\u0026d"`)},
		Hooks: []bus.HookRun{
			{Name: "trial", Outcome: bus.OutcomeDeny, Shadow: true},
			{Name: "log", Outcome: bus.OutcomeTimeout, Ignored: true, DurationUS: 6_000_000},
			{Name: "no-rm", Outcome: bus.OutcomeDeny},
		},
	}
	c.feed(denied, modelResult("m"),
		toolResult("1", "math.factorial", bus.RecordedResult{OK: true, DurationMS: 100}),
		toolResult("2", "math.factorial", bus.RecordedResult{Error: "no", DurationMS: 300}),
		toolResult("3", "math.factorial", bus.RecordedResult{OK: true, DurationMS: 1, HandledBy: "cache"}))
	for _, op := range []bus.Op{
		{Kind: bus.OpAction, ID: "a", Data: bus.JSON(`{"action":"approve","tenant":"acme"}`)},
		{Kind: bus.OpUnrecorded, ID: "u", Data: bus.JSON(`{"counts":[{"tenant":"acme","cause":"overloaded","count":7}]}`)},
		{Kind: bus.OpUnrecorded, ID: "u", Data: bus.JSON(`{"counts":[{"tenant":"acme","cause":"overloaded","count":7}]}`)},
		{Kind: "later", ID: "l", Data: bus.JSON(`[]`)},
	} {
		c.feedText(op.Encode().Subject, op.Encode().Data)
	}
	c.feedText("hookrail.audit.a.b.before_tool", []byte(`{"type":"io.hookrail.record.v2","data":{"tenant":1}}`))
	c.feedText("hookrail.audit.a.b.before_tool", []byte(`{"cut`))

	got := scrape(t, c)
	for name, want := range map[string]float64{
		"decisions_total agent=bot code=policy enforced=true hook=no-rm org=r&d point=before_tool tenant=acme verdict=deny": 1,
		"decisions_total agent=bot enforced=true point=after_tool tenant=acme user=ann verdict=continue":                    3,
		"hook_runs_total effect=shadow hook=trial outcome=deny point=before_tool":                                           1,
		"hook_runs_total effect=ignored hook=log outcome=timeout point=before_tool":                                         1,
		"hook_runs_total effect=applied hook=no-rm outcome=deny point=before_tool":                                          1,
		"hook_duration_seconds_count hook=log point=before_tool":                                                            1,
		"hook_duration_seconds_le_5 hook=log point=before_tool":                                                             0,
		"decision_duration_seconds_count point=after_tool":                                                                  3,
		"tool_calls_total agent=bot outcome=ok tenant=acme tool=math.factorial user=ann":                                    1,
		"tool_calls_total agent=bot outcome=error tenant=acme tool=math.factorial user=ann":                                 1,
		"tool_calls_total agent=bot outcome=handled tenant=acme tool=math.factorial user=ann":                               1,
		"tool_duration_seconds_le_0.1 tenant=acme tool=math.factorial":                                                      1,
		"tool_duration_seconds_count tenant=acme tool=math.factorial":                                                       2,
		"model_duration_seconds_sum model=gpt tenant=acme":                                                                  0.5,
		"tokens_total agent=bot kind=input model=gpt tenant=acme user=ann":                                                  100,
		"tokens_total agent=bot kind=output model=gpt tenant=acme user=ann":                                                 10,
		"cache_tokens_total agent=bot kind=read model=gpt tenant=acme user=ann":                                             60,
		"operator_actions_total action=approve tenant=acme":                                                                 1,
		"unrecorded_calls_total cause=overloaded tenant=acme":                                                               7,
		"metrics_skipped_total cause=duplicate":                                                                             1,
		"metrics_skipped_total cause=unreadable":                                                                            1,
	} {
		if assert.Contains(t, got, name) {
			assert.InDelta(t, want, got[name], 0, name)
		}
	}
	problems, err := testutil.CollectAndLint(c)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestRepeatsCountOnce(t *testing.T) {
	c := offline(Config{})
	first, otherSource, otherTenant, replacement := modelResult("e"), modelResult("e"), modelResult("e"), modelResult("e")
	otherSource.Event.Source, otherTenant.Tenant = "/other", "other"
	replacement.Supersedes, replacement.Verdict, replacement.Code = "w-1", bus.Deny, bus.CodeAuditUnavailable
	c.feed(first, modelResult("e"), first, otherSource, otherTenant, replacement)

	got := scrape(t, c)
	assert.Equal(t, 5, got.sum("decisions_total"))
	assert.Equal(t, 1, got.sum("decisions_superseded_total"))
	assert.Equal(t, 4, got.sum("hook_runs_total"))
	assert.Equal(t, 3, got.sum("model_calls_total"))
	assert.Equal(t, 330, got.sum("tokens_total"))
}

func TestLabelsAreBoundedAndNothingIsLost(t *testing.T) {
	c := offline(Config{MaxValues: 5, MaxSeries: 8, Labels: []string{"run.user"}})
	for i := range 500 {
		r := toolResult(strconv.Itoa(i), fmt.Sprint("tool", i%50), bus.RecordedResult{OK: true, DurationMS: 1})
		r.Tenant, r.Run.User = fmt.Sprint("t", i%7), fmt.Sprint("u", i)
		c.feed(r)
	}
	got := scrape(t, c)
	assert.Equal(t, 500, got.sum("tool_calls_total"))
	assert.Len(t, c.totals.families[toolCalls].series, 9)
	assert.Contains(t, got, "tool_calls_total agent=bot outcome=ok tenant=(other) tool=(other) user=(other)")
	assert.Contains(t, got, "tool_calls_total agent=(other) outcome=ok tenant=(other) tool=(other) user=(other)")
}

func TestOddNamesStayValidAndApart(t *testing.T) {
	c := offline(Config{})
	names := []string{"a\"b\\c\nd", "mcp__fs__read file", "\x00", strings.Repeat("é", 400) + "1", strings.Repeat("é", 400) + "2"}
	for i, name := range names {
		c.feed(toolResult(strconv.Itoa(i), name, bus.RecordedResult{OK: true}))
	}
	cut := toolResult("cut", "CUT", bus.RecordedResult{OK: true})
	c.feedText(cut.Subject(), []byte(strings.Replace(string(cut.Encode()), "CUT", `ok \ud83d`, 1)))

	assert.Equal(t, 6, scrape(t, c).sum("tool_calls_total"))
	require.Len(t, c.totals.families[toolCalls].series, 6)
	for _, s := range c.totals.families[toolCalls].series {
		assert.True(t, utf8.ValidString(s.Labels[2]))
		assert.LessOrEqual(t, len(s.Labels[2]), maxValueBytes)
	}
}

func TestSeenRecordsAgreeWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seen, set := seenRecords{}, map[int64]bool{}
		for _, seq := range rapid.SliceOf(rapid.Int64Range(1, 40)).Draw(t, "seqs") {
			require.Equal(t, !set[seq], seen.add("w", seq, 0))
			set[seq] = true
		}
	})
}

func TestMemoryOfRepeatsIsBounded(t *testing.T) {
	seen, recent := seenRecords{}, newWindow(100)
	for i := range int64(maxWorkers + 200) {
		require.True(t, seen.add("gaps", 2*i, i))
		require.True(t, seen.add(fmt.Sprint(i), 1, i))
		require.True(t, recent.add(identity{id: fmt.Sprint(i)}, uint64(i)))
	}
	assert.Len(t, seen, maxWorkers)
	assert.Len(t, seen["gaps"].Spans, maxSpansPerWorker)
	assert.LessOrEqual(t, len(recent.lastAt), 127)

	recent = newWindow(100)
	assert.True(t, recent.add(identity{id: "e"}, 1))
	assert.False(t, recent.add(identity{id: "e"}, 101))
	assert.True(t, recent.add(identity{id: "e"}, 202))
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, config := range map[string]Config{
		`"usr" must be one of user,`:        {Labels: []string{"usr"}},
		`"run.user" is already in use`:      {Labels: []string{"user", "run.user"}},
		`"fields.tenant" is already in use`: {Labels: []string{"fields.tenant"}},
		`"fields.a-b" needs a name`:         {Labels: []string{"fields.a-b"}},
		"max_values":                        {MaxValues: -1},
		"max_series":                        {MaxSeries: 1 << 30},
		"retry_window":                      {RetryWindow: -1},
	} {
		_, err := New(nil, config, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestCostIsExactAndARetryCountsOnce(t *testing.T) {
	c := offline(Config{})
	for i := range 2000 {
		r := modelResult(strconv.Itoa(i / 2))
		r.Result.CostUSD = new(bus.USD(100_000_001))
		c.feed(r)
	}
	free, failed := modelResult("free"), modelResult("failed")
	free.Result.CostUSD, failed.Result = new(bus.USD), &bus.RecordedResult{Error: "no"}
	c.feed(free, failed, modelResult("unpriced"), modelResult("unpriced"))
	assert.NoError(t, testutil.CollectAndCompare(c, strings.NewReader(`
# HELP hookrail_cost_usd_total Dollars that model calls have cost.
# TYPE hookrail_cost_usd_total counter
hookrail_cost_usd_total{agent="bot",model="gpt",tenant="acme"} 100.000001
# HELP hookrail_unpriced_calls_total Model calls that reported usage, and whose model has no price.
# TYPE hookrail_unpriced_calls_total counter
hookrail_unpriced_calls_total{agent="bot",model="gpt",tenant="acme"} 1
`), "hookrail_cost_usd_total", "hookrail_unpriced_calls_total"))
}
