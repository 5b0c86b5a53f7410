package bus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// RecordType is the CloudEvents type of a Record, and carries the version of its format.
const RecordType = "io.hookrail.record.v1"

// Record is what the audit stream keeps of one decision.
type Record struct {
	// Time and Traceparent are attributes of the CloudEvent.
	Time        time.Time `json:"-"`
	Traceparent string    `json:"-"`

	// Tenant, Agent and Point are empty where the subject of a bad event did not give them.
	Tenant string   `json:"tenant"`
	Agent  string   `json:"agent"`
	Point  Point    `json:"point"`
	Event  EventRef `json:"event"`
	CallID string   `json:"call_id,omitzero"`
	// Run never holds its Context.
	Run Run `json:"run,omitzero"`

	// Name is the tool, the model, or the handoff's target as the hooks left it.
	Name string `json:"name,omitzero"`
	// ReroutedFrom is the target that the agent asked for, if a hook changed it.
	ReroutedFrom string `json:"rerouted_from,omitzero"`
	// HandoffFrom is the agent that hands off. Earlier versions did not record it.
	HandoffFrom     string      `json:"handoff_from,omitzero"`
	Annotations     Annotations `json:"annotations,omitzero"`
	Iteration       int64       `json:"iteration,omitzero"`
	ContextTokens   int64       `json:"context_tokens,omitzero"`
	MaxOutputTokens int64       `json:"max_output_tokens,omitzero"`

	Verdict   Verdict    `json:"verdict"`
	Hook      string     `json:"hook,omitzero"`
	Code      Code       `json:"code,omitzero"`
	Reason    string     `json:"reason,omitzero"`
	Interrupt *Interrupt `json:"interrupt,omitzero"`
	Replayed  bool       `json:"replayed,omitzero"`
	Config    string     `json:"config,omitzero"`
	// EditedBy names the approver who edited the arguments. Hooks is then the run on the edited call.
	EditedBy string `json:"edited_by,omitzero"`
	// Enforced is false when nobody waited for the decision.
	Enforced bool `json:"enforced"`
	// Supersedes is the id of a record whose decision was never sent, because
	// the stream did not acknowledge it in time. This one was sent in its place.
	Supersedes string `json:"supersedes,omitzero"`

	Hooks      []HookRun `json:"hooks"`
	DurationUS int64     `json:"duration_us"`
	// Result is set at after points.
	Result *RecordedResult `json:"result,omitzero"`

	// Worker is the process that decided. Seq counts its records from 1, so that a gap shows.
	Worker string `json:"worker"`
	Seq    int64  `json:"seq"`

	// Fields holds what audit.fields picked.
	Fields map[string]JSON `json:"fields,omitzero"`
	// Payload is set only with audit.payloads.
	Payload *Payload `json:"payload,omitzero"`
}

// EventRef names an event within its tenant and agent.
type EventRef struct {
	ID     string `json:"id"`
	Source string `json:"source"`
}

// RecordedResult is how a call ended, without its output.
type RecordedResult struct {
	OK bool `json:"ok"`
	// Error is scrubbed.
	Error      string  `json:"error,omitzero"`
	DurationMS float64 `json:"duration_ms,omitzero"`
	Usage      *Usage  `json:"usage,omitzero"`
	HandledBy  string  `json:"handled_by,omitzero"`
	// CostUSD is what a model call with Usage cost. It is nil if the model has no price, which is not the same as free.
	CostUSD *USD `json:"cost_usd,omitzero"`
}

// Payload is a call's content as the hooks left it, scrubbed of secrets and personal data.
type Payload struct {
	Args   JSON     `json:"args,omitzero"`
	Paths  []string `json:"paths,omitzero"`
	Prompt JSON     `json:"prompt,omitzero"`
	Output JSON     `json:"output,omitzero"`
	// Reason and Context are a handoff's.
	Reason  string `json:"reason,omitzero"`
	Context JSON   `json:"context,omitzero"`
	// Altered names the members, such as "tool.args", that are not as the agent
	// sent them, because a hook changed them or they were scrubbed.
	Altered []string `json:"altered,omitzero"`
	// Omitted is true when the content was too large to store. None of it is here then.
	Omitted bool `json:"omitted,omitzero"`
}

// ID returns the record's CloudEvents id, which stays the same when it is delivered again.
func (r *Record) ID() string { return r.Worker + "-" + strconv.FormatInt(r.Seq, 10) }

// Subject returns the record's audit subject. A part that a bad event did not give is "_".
func (r *Record) Subject() string {
	return AuditSubject(cmp.Or(r.Tenant, "_"), cmp.Or(r.Agent, "_"), cmp.Or(r.Point, "_"))
}

// Encode returns the record as a structured CloudEvent on one line, provided
// that its values of type JSON are valid and compact.
func (r *Record) Encode() []byte {
	w := beginCloudEvent(384+64*len(r.Hooks), RecordType, workerSource, r.ID())
	w.time("time", r.Time)
	w.string("traceparent", r.Traceparent)
	w.beginMember("data")
	w.recordedCall(r)
	w.string("verdict", string(r.Verdict))
	w.string("hook", r.Hook)
	w.string("code", string(r.Code))
	w.string("reason", r.Reason)
	w.interrupt(r.Interrupt)
	w.flag("replayed", r.Replayed)
	w.string("config", r.Config)
	w.string("edited_by", r.EditedBy)
	w.bool("enforced", r.Enforced)
	w.string("supersedes", r.Supersedes)
	w.hookRuns("hooks", r.Hooks)
	w.int("duration_us", r.DurationUS)
	w.recordedResult(r.Result)
	w.string("worker", r.Worker)
	w.int("seq", r.Seq)
	if len(r.Fields) > 0 {
		w.beginMember("fields")
		for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
			w.member(member{name, r.Fields[name]})
		}
		w.end()
	}
	w.payload(r.Payload)
	w.end()
	w.end()
	return w.buf
}

func (w *writer) recordedCall(r *Record) {
	w.string("tenant", r.Tenant)
	w.string("agent", r.Agent)
	w.string("point", string(r.Point))
	w.beginMember("event")
	w.string("id", r.Event.ID)
	w.string("source", r.Event.Source)
	w.end()
	w.string("call_id", r.CallID)
	w.beginMember("run")
	for i, text := range r.Run.texts() {
		w.string(runNames[i], *text)
	}
	for _, m := range r.Run.unknown {
		w.member(member{m.name, Compact(m.value)})
	}
	w.end()
	w.string("name", r.Name)
	w.string("rerouted_from", r.ReroutedFrom)
	w.string("handoff_from", r.HandoffFrom)
	w.raw("annotations", r.Annotations.json())
	w.count("iteration", r.Iteration)
	w.count("context_tokens", r.ContextTokens)
	w.count("max_output_tokens", r.MaxOutputTokens)
}

func (w *writer) recordedResult(result *RecordedResult) {
	if result == nil {
		return
	}
	w.beginMember("result")
	w.bool("ok", result.OK)
	w.string("error", result.Error)
	w.raw("duration_ms", number(result.DurationMS))
	w.raw("usage", result.Usage.json())
	w.string("handled_by", result.HandledBy)
	if result.CostUSD != nil {
		w.raw("cost_usd", JSON(result.CostUSD.String()))
	}
	w.end()
}

func (w *writer) payload(p *Payload) {
	if p == nil {
		return
	}
	w.beginMember("payload")
	w.raw("args", p.Args)
	w.raw("paths", stringsJSON(p.Paths))
	w.raw("prompt", p.Prompt)
	w.raw("output", p.Output)
	w.string("reason", p.Reason)
	w.raw("context", p.Context)
	w.raw("altered", stringsJSON(p.Altered))
	w.flag("omitted", p.Omitted)
	w.end()
}

// ErrNotRecord marks a message of another type. Readers of the stream skip those.
var ErrNotRecord = errors.New("not a record")

// DecodeRecord reads a record. It returns ErrNotRecord for any other CloudEvent.
func DecodeRecord(text []byte) (*Record, error) {
	record := new(Record)
	event := struct {
		Type        string    `json:"type"`
		Time        time.Time `json:"time"`
		Traceparent string    `json:"traceparent"`
		Data        *Record   `json:"data"`
	}{Data: record}
	err := json.Unmarshal(text, &event, allowLoneSurrogates)
	if event.Type != RecordType && (err == nil || event.Type != "") {
		return nil, ErrNotRecord
	}
	if err != nil {
		return nil, fmt.Errorf("reading a record: %w", withoutContent(err))
	}
	record.Time, record.Traceparent = event.Time, event.Traceparent
	return record, nil
}

// withoutContent drops the library's message, which may quote a value.
func withoutContent(err error) error {
	if _, ok := errors.AsType[*json.SemanticError](err); ok {
		return errors.New("a member has the wrong type")
	}
	return errors.New("invalid JSON")
}
