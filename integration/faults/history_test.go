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

// history is the audit stream with each message once, however often it was stored.
type history struct {
	records    map[string]*bus.Record
	unrecorded map[string]*bus.Unrecorded
}

func (f *fleet) checkHistory(calls []exchange) {
	for _, w := range f.workers {
		require.Zero(f.t, w.Stop(), "a worker stores all its records as it stops")
	}
	assert.EqualValues(f.t, 1, f.info(bus.AuditStream).State.FirstSeq, "a full stream drops no old record")
	h := readHistory(f.t, f.Connect(f.t, "auditor"))
	f.checkRecords(calls, h)
	f.checkPrograms(h)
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

// missing returns the answered calls that have no record of that answer. One record stands for one answer.
// Where several calls got the same answer, it cannot be told whose record is missing, so the one returned spans them all.
func (h history) missing(calls []exchange) (missing []exchange) {
	superseded := map[string]bool{}
	for _, r := range h.records {
		superseded[r.Supersedes] = true
	}
	recorded := make(map[answer]int, len(h.records))
	for id, r := range h.records {
		if !superseded[id] {
			recorded[answer{r.Tenant, r.Agent, r.CallID, r.Point, r.Verdict, r.Code}]++
		}
	}
	firstStarted := make(map[answer]time.Time, len(calls))
	for _, c := range calls {
		if first, found := firstStarted[c.answer]; !found || c.started.Before(first) {
			firstStarted[c.answer] = c.started
		}
	}
	for _, c := range calls {
		// These denials are the client's own, or are given because there can be no record.
		if c.unrecorded || c.code == bus.CodeUnreachable || c.code == bus.CodeOverloaded || c.code == bus.CodeAuditUnavailable {
			continue
		}
		if recorded[c.answer]--; recorded[c.answer] < 0 {
			c.started, c.took = firstStarted[c.answer], c.ended().Sub(firstStarted[c.answer])
			missing = append(missing, c)
		}
	}
	return missing
}

// checkRecords allows async mode to lose a killed worker's backlog, and nothing else.
func (f *fleet) checkRecords(calls []exchange, h history) {
	missing, lost := h.missing(calls), map[string]int{}
	var unexplained []string
	for _, c := range missing {
		at := slices.IndexFunc(f.lostBacklogs, func(b lostBacklog) bool {
			return c.started.Before(b.to) && c.ended().After(b.from) && lost[b.worker] < backlog
		})
		if at < 0 || f.mode == "strict" {
			unexplained = append(unexplained, c.callID)
		} else {
			lost[f.lostBacklogs[at].worker]++
		}
	}
	f.t.Logf("%d records; %d answered calls have none, of which %d were in the backlogs of workers killed while the cluster had a fault",
		len(h.records), len(missing), len(missing)-len(unexplained))
	assertNone(f.t, "answered calls have no record", unexplained)
}

// checkPrograms makes sure that each kind of worker took part.
func (f *fleet) checkPrograms(h history) {
	decided := map[string]int{}
	for _, r := range h.records {
		decided[f.programOf[r.Worker]]++
	}
	f.t.Logf("records by kind of worker: %v", decided)
	for _, program := range f.programOf {
		assert.Positive(f.t, decided[program], "no record is from a worker of the kind %q", program)
	}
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
		return report.Unsealed == 0
	})
	f.t.Logf("audit verify: ok %t, %d records, %d checkpoints, %d stored twice", report.OK, report.Records, report.Checkpoints, report.Duplicates)
	// In strict mode too, as a lost backlog leaves gaps where calls were never answered.
	assert.Empty(f.t, slices.DeleteFunc(report.Problems, func(p audit.Problem) bool {
		return p.Kind == audit.Lost && slices.ContainsFunc(f.lostBacklogs, func(b lostBacklog) bool { return strings.HasPrefix(p.Record, b.worker) })
	}))
	assert.True(f.t, report.SignaturesChecked)
	assert.GreaterOrEqual(f.t, report.Records, len(h.records))
}
