// Package index keeps a compact copy of what queries ask of the audit stream, in a stream of its own.
//
// The audit stream is cut into segments of equal length. The index holds the facts of each, and for
// each span of segments a table that says in which of them a run, a user or a call occurs. Every part
// is a function of the audit stream alone, so a reader takes whatever is missing from there.
package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// Kind says what message a Fact is of.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	Record Kind = iota
	Action
	// Unrecorded is one count of an op, which may have several.
	Unrecorded
	Unreadable
)

// Fact is what filters and reports need of a message.
type Fact struct {
	Kind Kind
	Seq  uint64
	// Time is in Unix microseconds.
	Time int64

	Tenant, Agent, User, Run, Name, Hook, Config string

	Point   bus.Point
	Verdict bus.Verdict
	Code    bus.Code

	// Event is the same for an event's repeats, and Pair for a call's before and after events. Call is the key of its id.
	Event, Pair, Call uint64

	Paused, Supersedes, HasResult, Unpriced bool

	DurationUS, InputTokens, OutputTokens int64
	Cost                                  bus.USD
	// Count is the number of unrecorded calls.
	Count int64

	Hooks  []HookRun
	Fields []Field
}

// HookRun is what one hook did. Only a shadow hook that acted has a Reason.
type HookRun struct {
	Name, Reason    string
	Outcome         bus.HookOutcome
	Shadow, Changed bool
	DurationUS      int64
}

// Acted reports whether the hook did more than let the call go on as it was.
func (h *HookRun) Acted() bool { return h.Changed || h.Outcome != bus.OutcomeContinue }

// Field is one of audit.fields. A value that is not a string is given as JSON.
type Field struct{ Name, Text string }

// hash is a cryptographic one, so that no agent can choose an id that hides another's call.
func hash(parts ...string) uint64 {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

func runKey(id string) uint64  { return hash("run", id) }
func userKey(id string) uint64 { return hash("user", id) }
func callKey(id string) uint64 { return hash("call", id) }

// SetRecord makes f the fact of a record, and reuses its memory.
func (f *Fact) SetRecord(r *bus.Record) {
	*f = Fact{
		Time: r.Time.UnixMicro(), Tenant: r.Tenant, Agent: r.Agent, User: r.Run.User, Run: r.Run.ID, Name: r.Name, Hook: r.Hook, Config: r.Config,
		Point: r.Point, Verdict: r.Verdict, Code: r.Code, Paused: r.Interrupt != nil, Supersedes: r.Supersedes != "", DurationUS: r.DurationUS,
		Hooks: f.Hooks[:0], Fields: f.Fields[:0],
	}
	f.identify(r)
	if f.HasResult = r.Result != nil && r.Point.IsAfter(); f.HasResult && r.Point.IsModel() {
		if usage := r.Result.Usage; usage != nil {
			f.InputTokens, f.OutputTokens, f.Unpriced = max(usage.InputTokens, 0), max(usage.OutputTokens, 0), r.Result.CostUSD == nil
		}
		if r.Result.CostUSD != nil {
			f.Cost = *r.Result.CostUSD
		}
	}
	for i := range r.Hooks {
		run := &r.Hooks[i]
		h := HookRun{Name: run.Name, Outcome: run.Outcome, Shadow: run.Shadow, Changed: len(run.Changed) > 0, DurationUS: run.DurationUS}
		if h.Shadow && h.Acted() {
			h.Reason = fmt.Sprintf("%.128s", run.Reason)
		}
		f.Hooks = append(f.Hooks, h)
	}
	for name, value := range r.Fields {
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			f.Fields = append(f.Fields, Field{name, string(text)})
		} else if string(value) != "null" {
			f.Fields = append(f.Fields, Field{name, string(value)})
		}
	}
}

func (f *Fact) identify(r *bus.Record) {
	f.Call = callKey(cmp.Or(r.CallID, r.Event.ID))
	if r.Event.ID == "" {
		f.Event = hash(r.ID())
	} else {
		f.Event = hash(r.Tenant, r.Agent, r.Event.Source, r.Event.ID, r.CallID, strconv.FormatBool(r.Point.IsAfter()))
	}
	_, called, _ := strings.Cut(string(r.Point), "_")
	if r.CallID == "" {
		f.Pair = hash(r.Tenant, r.Agent, called, r.Run.ID, r.Name)
	} else {
		f.Pair = hash(r.Tenant, r.Agent, called, r.CallID)
	}
}

// read makes f each of a message's facts in turn. A checkpoint has none, nor has a type that this version does not know.
func (f *Fact) read(m tail.Message, add func(*Fact)) {
	var err error
	if kind, isOp := strings.CutPrefix(m.Subject, strings.TrimSuffix(bus.OpsSubjects, ">")); isOp {
		if kind != bus.OpCheckpoint {
			err = readOp(m, add)
		}
	} else {
		var record *bus.Record
		if record, err = bus.DecodeRecord(m.Data); err == nil {
			f.SetRecord(record)
			f.Seq = m.Seq
			add(f)
		}
	}
	if err != nil && !errors.Is(err, bus.ErrNotRecord) {
		add(&Fact{Kind: Unreadable, Seq: m.Seq, Time: m.Stored.UnixMicro()})
	}
}

func readOp(m tail.Message, add func(*Fact)) error {
	op, err := bus.DecodeOp(m.Data)
	if err != nil {
		return err
	}
	switch at := op.Time.UnixMicro(); op.Kind {
	case bus.OpAction:
		var a bus.Action
		if err = json.Unmarshal(op.Data, &a); err == nil {
			add(&Fact{Kind: Action, Seq: m.Seq, Time: at, Tenant: a.Tenant, Run: a.Run, User: UserOf(&a)})
		}
	case bus.OpUnrecorded:
		var u bus.Unrecorded
		err = json.Unmarshal(op.Data, &u)
		// An op with no count still needs a fact to be found by.
		for i, c := range append(u.Counts, bus.UnrecordedCount{}) {
			add(&Fact{Kind: Unrecorded, Seq: m.Seq, Time: at, Tenant: c.Tenant, Count: c.Count, Event: hash(op.ID, strconv.Itoa(i))})
		}
	}
	return err
}

// UserOf returns the user whom an action may concern: the one whose call it answers, or the key of a budget or a memory.
func UserOf(a *bus.Action) string { return cmp.Or(a.User, a.Key) }
