package metrics

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/bus"
)

// position names the last message counted. The time tells it from a message
// with the same sequence in a stream that was made again.
type position struct {
	Seq    uint64    `json:"seq"`
	Stored time.Time `json:"stored"`
}

// totals are a function of the stream up to a position, and of nothing else. So
// every process arrives at the same ones, and any that were saved are a sound start.
type totals struct {
	position position
	families [metricCount]*family
	records  seenRecords
	recent   *window
	decoder  *recordDecoder
	values   []string
}

func newTotals(config Config) *totals {
	t := &totals{records: seenRecords{}, recent: newWindow(config.RetryWindow), decoder: newRecordDecoder(config.Labels)}
	shared := vocabulary{}
	for i, d := range definitions() {
		t.families[i] = newFamily(d, config, shared)
	}
	return t
}

// read takes the stream's messages in order. One that was counted before only fills the window.
func (t *totals) read(subject string, text []byte, at position) {
	counted := at.Seq <= t.position.Seq
	var err error
	switch {
	case strings.HasPrefix(subject, strings.TrimSuffix(bus.OpsSubjects, ">")):
		err = t.readOp(text, at, counted)
	case !counted || strings.Contains(subject, ".after_"):
		err = t.readRecord(text, at, counted)
	}
	if counted {
		return
	}
	if err != nil && !errors.Is(err, bus.ErrNotRecord) {
		t.add(skipped, 1, "unreadable")
	}
	t.position = at
}

func (t *totals) readRecord(text []byte, at position, counted bool) error {
	if err := t.decoder.decode(text); err != nil {
		return err
	}
	r := &t.decoder.record
	hasResult := r.Result != nil && r.Point.IsAfter()
	isRetry := hasResult && r.Event.ID != "" && !t.recent.add(identity{r.Tenant, r.Agent, r.Event.Source, r.Event.ID, r.CallID}, at.Seq)
	if counted {
		return nil
	}
	if r.Worker != "" && !t.records.add(r.Worker, r.Seq, at.Stored.Unix()) {
		t.add(skipped, 1, "duplicate")
		return nil
	}
	t.countDecision(r)
	if isRetry {
		t.add(skipped, 1, "retry")
	} else if hasResult {
		t.countResult(r)
	}
	return nil
}

func (t *totals) countDecision(r *record) {
	point := string(r.Point)
	t.add(decisions, 1, r.Tenant, r.Agent, point, r.Verdict, r.Code, r.Hook, strconv.FormatBool(r.Enforced))
	if r.Supersedes != "" {
		// The hooks ran once, and count with the record that this one replaces.
		t.add(superseded, 1, r.Tenant, r.Agent, point)
		return
	}
	t.families[decisionDuration].observe(r.DurationUS/1e6, point)
	for _, run := range r.Hooks {
		effect := "applied"
		if run.Shadow {
			effect = "shadow"
		} else if run.Ignored {
			effect = "ignored"
		}
		t.add(hookRuns, 1, run.Name, point, run.Outcome, effect)
		t.families[hookDuration].observe(run.DurationUS/1e6, run.Name, point)
	}
}

func (t *totals) countResult(r *record) {
	calls, duration := toolCalls, toolDuration
	if r.Point.IsModel() {
		calls, duration = modelCalls, modelDuration
		t.countUsage(r)
	}
	outcome := "error"
	if r.Result.HandledBy != "" {
		outcome = "handled"
	} else if r.Result.OK {
		outcome = "ok"
	}
	t.add(calls, 1, r.Tenant, r.Agent, r.Name, outcome)
	if r.Result.HandledBy == "" && r.Result.DurationMS > 0 {
		t.families[duration].observe(r.Result.DurationMS/1e3, r.Tenant, r.Name)
	}
}

func (t *totals) countUsage(r *record) {
	usage := r.Result.Usage
	if usage == nil {
		return
	}
	t.add(tokens, usage.InputTokens, r.Tenant, r.Agent, r.Name, "input")
	t.add(tokens, usage.OutputTokens, r.Tenant, r.Agent, r.Name, "output")
	t.add(cacheTokens, usage.CachedInputTokens, r.Tenant, r.Agent, r.Name, "read")
	t.add(cacheTokens, usage.CacheWriteTokens, r.Tenant, r.Agent, r.Name, "write")
	if r.Result.CostUSD == nil {
		t.add(unpriced, 1, r.Tenant, r.Agent, r.Name)
	} else {
		t.add(cost, int64(*r.Result.CostUSD), r.Tenant, r.Agent, r.Name)
	}
}

func (t *totals) readOp(text []byte, at position, counted bool) error {
	op, err := bus.DecodeOp(text)
	if err != nil || (op.Kind != bus.OpAction && op.Kind != bus.OpUnrecorded) {
		return err
	}
	isNew := op.ID == "" || t.recent.add(identity{id: op.ID}, at.Seq)
	switch {
	case counted:
	case !isNew:
		t.add(skipped, 1, "duplicate")
	case op.Kind == bus.OpAction:
		var action bus.Action
		if err := json.Unmarshal(op.Data, &action, t.decoder.options); err != nil {
			return err
		}
		t.add(actions, 1, action.Tenant, action.Action)
	default:
		var calls bus.Unrecorded
		if err := json.Unmarshal(op.Data, &calls, t.decoder.options); err != nil {
			return err
		}
		if !calls.UncleanSince.IsZero() {
			t.add(uncleanEnds, 1)
		}
		for _, c := range calls.Counts {
			t.add(unrecorded, c.Count, c.Tenant, c.Cause)
		}
	}
	return nil
}

// add raises a counter. An extended one gets the labels of the record last decoded.
func (t *totals) add(m metric, amount int64, labels ...string) {
	if amount <= 0 {
		return
	}
	f := t.families[m]
	if t.values = append(t.values[:0], labels...); f.extended {
		t.values = append(t.values, t.decoder.labels...)
	}
	f.find(t.values).Sum += float64(amount)
}
