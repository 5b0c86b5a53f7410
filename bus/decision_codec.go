package bus

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
)

const (
	decisionType = "io.hookrail.decision.v1"
	workerSource = "/hookrail"
)

// Encode returns the decision as a message with no subject. Its values of type JSON must be valid.
func (d *Decision) Encode(mode Mode) *nats.Msg {
	size := len(d.EventID) + len(d.Reason) + len(d.Changes.Tool) + len(d.Changes.Model) +
		len(d.Changes.Handoff) + len(d.Changes.Result) + len(d.Changes.Extra)
	if d.Result != nil {
		size += len(d.Result.Output)
	}
	w := beginCloudEvent(size, decisionType, workerSource, nuid.Next())
	w.string("subject", d.EventID)
	if mode == Binary {
		return newMessage(mode, &w, d.EncodeData())
	}
	w.key("data")
	w.decision(d)
	return newMessage(mode, &w, nil)
}

// EncodeData returns the decision's data as JSON, with users' values exactly as they are held.
func (d *Decision) EncodeData() JSON {
	var w writer
	w.decision(d)
	return w.buf
}

func (w *writer) decision(d *Decision) {
	w.begin()
	w.string("verdict", string(d.Verdict))
	if !d.Changes.IsZero() {
		w.beginMember("changes")
		w.raw("tool", d.Changes.Tool)
		w.raw("model", d.Changes.Model)
		w.raw("handoff", d.Changes.Handoff)
		w.raw("result", d.Changes.Result)
		w.raw("extra", d.Changes.Extra)
		w.end()
	}
	if d.Result != nil {
		w.beginMember("result")
		w.raw("output", orNull(d.Result.Output))
		w.end()
	}
	w.interrupt(d.Interrupt)
	w.string("hook", d.Hook)
	w.string("code", string(d.Code))
	w.string("reason", d.Reason)
	w.flag("replayed", d.Replayed)
	w.string("stream", string(d.Stream))
	w.raw("piece", d.Piece.json())
	w.string("config", d.Config)
	if d.Explain != nil {
		w.hookRuns("explain", d.Explain)
	}
	w.end()
}

func orNull(value JSON) JSON {
	if len(value) == 0 {
		return JSON("null")
	}
	return value
}

func (w *writer) interrupt(i *Interrupt) {
	if i == nil {
		return
	}
	w.beginMember("interrupt")
	w.string("kind", i.Kind)
	w.string("id", i.ID)
	w.string("message", i.Message)
	w.string("url", i.URL)
	w.time("expires", i.Expires)
	w.count("retry_after_ms", i.RetryAfterMS)
	w.end()
}

func (w *writer) hookRuns(name string, runs []HookRun) {
	w.key(name)
	w.buf = append(w.buf, '[')
	for i := range runs {
		if i > 0 {
			w.buf = append(w.buf, ',')
		}
		run := &runs[i]
		w.begin()
		w.string("name", run.Name)
		w.string("outcome", string(run.Outcome))
		w.int("duration_us", run.DurationUS)
		w.flag("shadow", run.Shadow)
		w.flag("ignored", run.Ignored)
		w.string("code", string(run.Code))
		w.string("reason", run.Reason)
		w.raw("changed", stringsJSON(run.Changed))
		w.count("estimated_tokens", run.EstimatedTokens)
		if run.Memory != nil {
			// Names and numbers can always be written.
			reads, _ := json.Marshal(run.Memory, allowLoneSurrogates)
			w.raw("memory", reads)
		}
		w.end()
	}
	w.buf = append(w.buf, ']')
}

// DecodeDecision reads a decision in either mode. It keeps slices of msg.Data.
// An unknown verdict is an error; an unknown code is not.
func DecodeDecision(msg *nats.Msg) (Decision, error) {
	var d Decision
	var isDecision bool
	err := readCloudEvent(msg, decisionDepth, func(r *reader, name []byte) {
		switch string(name) {
		case "type":
			isDecision = r.name("type") == decisionType
		case "subject":
			d.EventID = r.name("subject")
		default:
			r.value("the CloudEvent")
		}
	}, func(r *reader) { r.decision(&d) })
	if err == nil && !isDecision {
		err = errors.New("type must be " + decisionType)
	}
	return d.checked(err)
}

// ParseDecision reads a decision's data alone, with no CloudEvent around it.
func ParseDecision(data []byte) (Decision, error) {
	var d Decision
	err := readData(data, decisionDepth, func(r *reader) { r.decision(&d) })
	return d.checked(err)
}

func (d *Decision) checked(err error) (Decision, error) {
	switch {
	case err != nil:
		return Decision{}, err
	case d.Verdict != Continue && d.Verdict != Handled && d.Verdict != Deny:
		return Decision{}, errors.New("data.verdict must be continue, handled or deny")
	case d.Verdict == Handled && d.Result == nil && d.Interrupt == nil:
		return Decision{}, errors.New("data.result is missing, and the verdict is handled")
	}
	return *d, nil
}

func (r *reader) decision(d *Decision) {
	r.object("data", func(name []byte) {
		switch string(name) {
		case "verdict":
			d.Verdict = Verdict(r.name("data.verdict"))
		case "changes":
			r.changes(&d.Changes)
		case "result":
			d.Result = r.answer()
		case "interrupt":
			unmarshal(r, "data.interrupt", &d.Interrupt)
		case "hook":
			d.Hook = r.name("data.hook")
		case "code":
			d.Code = Code(r.name("data.code"))
		case "reason":
			d.Reason = r.string("data.reason")
		case "replayed":
			d.Replayed = r.bool("data.replayed")
		case "stream":
			d.Stream = StreamMode(r.name("data.stream"))
		case "piece":
			d.Piece = r.piece()
		case "config":
			d.Config = r.name("data.config")
		case "explain":
			unmarshal(r, "data.explain", &d.Explain)
		default:
			r.value("data")
		}
	})
}

func (r *reader) changes(c *Changes) {
	r.object("data.changes", func(name []byte) {
		switch string(name) {
		case "tool":
			c.Tool = r.rawObject("data.changes.tool")
		case "model":
			c.Model = r.rawObject("data.changes.model")
		case "handoff":
			c.Handoff = r.rawObject("data.changes.handoff")
		case "result":
			c.Result = r.rawObject("data.changes.result")
		case "extra":
			c.Extra = r.rawObject("data.changes.extra")
		default:
			// A change that cannot be applied must not pass as no change.
			r.value("data.changes")
			r.fail(errors.New("data.changes may hold only tool, model, handoff, result and extra"))
		}
	})
}

func (r *reader) answer() *Answer {
	var output JSON
	raw := r.object("data.result", func(name []byte) {
		if value := r.value("data.result"); string(name) == "output" {
			output = value
		}
	})
	if raw == nil {
		return nil
	}
	return &Answer{Output: orNull(output)}
}

func unmarshal[T any](r *reader, path string, into *T) {
	if value := r.value(path); value != nil && json.Unmarshal(value, into, allowLoneSurrogates) != nil {
		r.fail(fmt.Errorf("%s has a member of the wrong type", path))
	}
}
