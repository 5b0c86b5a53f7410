//go:build e2e

package faults

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

// schedulingSlack is how late a busy machine may wake a caller whose deadline has passed.
const schedulingSlack = 3 * time.Second

// history is the audit stream with each message once, however often it was stored.
type history struct {
	records    map[string]*bus.Record
	unrecorded map[string]*bus.Unrecorded
}

func (f *fleet) checkHistory(calls []exchange) {
	f.awaitEmptyBacklogs()
	for _, w := range f.workers {
		require.Zero(f.t, w.Stop())
	}
	assert.EqualValues(f.t, 1, f.info(bus.AuditStream).State.FirstSeq, "a full stream drops no old record")
	h := readHistory(f.t, f.Connect(f.t, "auditor"))
	checkAnswers(f.t, calls)
	checkBudget(f.t, calls)
	f.checkRecords(calls, h)
	checkMetrics(f.t, h, f.consumer.Await(`msg=ready http=(\S+)`)[1])
	f.checkProof(h)
}

func readHistory(t *testing.T, conn *nats.Conn) history {
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	h := history{map[string]*bus.Record{}, map[string]*bus.Unrecorded{}}
	query := audit.Query{Filter: audit.Filter{Ops: true}, OnUnreadable: func(sequence uint64, err error) { t.Errorf("message %d: %v", sequence, err) }}
	for entry, err := range audit.Read(t.Context(), js, query) {
		require.NoError(t, err)
		if entry.Record != nil {
			h.records[entry.Record.ID()] = entry.Record
		} else if counts := entry.Unrecorded(); counts != nil {
			h.unrecorded[entry.Op.ID] = counts
		}
	}
	return h
}

func assertNone(t *testing.T, what string, ids []string) {
	t.Helper()
	assert.Zero(t, len(ids), "%s, such as %v", what, ids[:min(len(ids), 10)])
}

func checkAnswers(t *testing.T, calls []exchange) {
	var forbidden, unmasked, late, mixedUp []string
	answers := map[string]int{}
	var longest time.Duration
	for _, c := range calls {
		d, id := c.decision, c.event.ID
		answers[strings.TrimSpace(string(d.Verdict)+" "+string(d.Code))]++
		longest = max(longest, c.took)
		if c.event.Tool.Name == "format_disk" && d.Verdict != bus.Deny {
			forbidden = append(forbidden, id)
		}
		if c.event.Point == bus.AfterModel && d.Verdict != bus.Deny && !strings.Contains(string(d.Changes.Result), "Write to [REDACTED]") {
			unmasked = append(unmasked, id)
		}
		if c.took > callTimeout+schedulingSlack {
			late = append(late, id)
		}
		if d.EventID != id {
			mixedUp = append(mixedUp, id)
		}
	}
	t.Logf("answers: %v; the longest took %s of %s", answers, longest.Round(time.Millisecond), callTimeout)
	assertNone(t, "forbidden calls went on", forbidden)
	assertNone(t, "results went on unmasked", unmasked)
	assertNone(t, "calls outlived their deadline", late)
	assertNone(t, "calls got another's answer", mixedUp)
	for _, answer := range []string{"continue", "deny policy", "deny budget", "deny audit_unavailable"} {
		assert.Positive(t, answers[answer], "the run never brought about %q", answer)
	}
}

func checkBudget(t *testing.T, calls []exchange) {
	spent := map[string]int{}
	for _, c := range calls {
		if c.event.Tool.Name == "spend" && c.decision.Verdict == bus.Continue {
			spent[c.event.Tenant+"/"+c.event.Run.User]++
		}
	}
	assert.Equal(t, budgetLimit, slices.Max(slices.Collect(maps.Values(spent))), "the most that one user spent: %v", spent)
}

// missing returns the answered calls that have no record of that answer.
func (h history) missing(calls []exchange) (missing []exchange) {
	type answer struct {
		tenant, agent, event string
		verdict              bus.Verdict
		code                 bus.Code
	}
	standing := maps.Clone(h.records)
	for _, r := range h.records {
		delete(standing, r.Supersedes)
	}
	recorded := map[answer]bool{}
	for _, r := range standing {
		recorded[answer{r.Tenant, r.Agent, r.Event.ID, r.Verdict, r.Code}] = true
	}
	for _, c := range calls {
		e, d := c.event, c.decision
		// These denials are the client's own, or are given because there can be no record.
		exempt := d.Code == bus.CodeUnreachable || d.Code == bus.CodeOverloaded || d.Code == bus.CodeAuditUnavailable
		if !exempt && !recorded[answer{e.Tenant, e.Agent, e.ID, d.Verdict, d.Code}] {
			missing = append(missing, c)
		}
	}
	return missing
}

func (f *fleet) checkRecords(calls []exchange, h history) {
	var missing []string
	for _, c := range h.missing(calls) {
		missing = append(missing, c.event.ID)
	}
	f.t.Logf("%d records; %d answered calls have none", len(h.records), len(missing))
	if f.mode == "async" && len(f.failedWithServer) > 0 {
		f.t.Logf("workers %v failed together with a server, which may cost their backlogs", f.failedWithServer)
		assert.LessOrEqual(f.t, len(missing), len(f.failedWithServer)*backlog)
		return
	}
	assertNone(f.t, "answered calls have no record", missing)
}

func (h history) recount() map[string]float64 {
	counts, counted := map[string]float64{}, map[string]bool{}
	for _, r := range h.records {
		counts[fmt.Sprintln("decisions", r.Tenant, r.Agent, r.Point, r.Verdict, r.Code)]++
		// A retried event's tokens count once.
		if r.Result != nil && r.Result.Usage != nil && !counted[r.Event.ID] {
			counted[r.Event.ID] = true
			counts[fmt.Sprintln("tokens", r.Tenant, r.Agent)] += float64(r.Result.Usage.InputTokens)
		}
	}
	for _, op := range h.unrecorded {
		for _, entry := range op.Counts {
			counts[fmt.Sprintln("unrecorded", entry.Tenant, entry.Cause)] += float64(entry.Count)
		}
	}
	return counts
}

func scrape(t *testing.T, url string) map[string]float64 {
	response, err := http.Get(url + "/metrics")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	counts := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			label := map[string]string{}
			for _, pair := range metric.GetLabel() {
				label[pair.GetName()] = pair.GetValue()
			}
			switch value := metric.GetCounter().GetValue(); {
			case name == "hookrail_decisions_total":
				counts[fmt.Sprintln("decisions", label["tenant"], label["agent"], label["point"], label["verdict"], label["code"])] += value
			case name == "hookrail_tokens_total" && label["kind"] == "input":
				counts[fmt.Sprintln("tokens", label["tenant"], label["agent"])] += value
			case name == "hookrail_unrecorded_calls_total":
				counts[fmt.Sprintln("unrecorded", label["tenant"], label["cause"])] += value
			}
		}
	}
	return counts
}

func checkMetrics(t *testing.T, h history, url string) {
	recount := h.recount()
	for deadline := time.Now().Add(rig.Timeout); !maps.Equal(recount, scrape(t, url)) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	assert.Equal(t, recount, scrape(t, url), "the metrics equal a recount of the stream")
}

func (f *fleet) checkProof(h history) {
	var report audit.Report
	await(f.t, "the last records to be sealed", func(context.Context) bool {
		result := rig.Exec(f.t, f.Env("auditor"), "", rig.Hookrail(f.t), "audit", "verify", "--json", "--public-key", f.sealKey+".pub")
		report = audit.Report{}
		require.NoError(f.t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
		return report.Unsealed == 0 || !report.OK
	})
	f.t.Logf("audit verify: ok %t, %d records, %d checkpoints, %d stored twice", report.OK, report.Records, report.Checkpoints, report.Duplicates)
	assert.Empty(f.t, slices.DeleteFunc(report.Problems, func(p audit.Problem) bool {
		return slices.ContainsFunc(f.failedWithServer, func(id string) bool { return strings.Contains(p.Record+p.Detail, id) })
	}))
	assert.True(f.t, report.SignaturesChecked)
	assert.GreaterOrEqual(f.t, report.Records, len(h.records))
}
