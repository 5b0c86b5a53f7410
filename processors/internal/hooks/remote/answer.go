package remote

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
)

// outcomeOf reads an answer. Its errors quote neither the answer nor the event.
func outcomeOf(answer *nats.Msg, event *bus.Event) (outcome processors.Outcome, err error) {
	d, data, err := decode(answer)
	switch {
	case err != nil:
		return outcome, err
	case d.EventID != "" && d.EventID != event.ID:
		return outcome, errors.New("its subject is not the event's id")
	case d.Verdict == bus.Deny:
		// Callers act on the other codes, as by sending the event again.
		if outcome = processors.Deny(d.Reason); slices.Contains([]bus.Code{bus.CodeTokenLimit, bus.CodeBudget, bus.CodeApprovalDeclined}, d.Code) {
			outcome.Code = d.Code
		}
		return outcome, nil
	case d.Interrupt != nil && d.Interrupt.Kind == bus.InterruptApproval:
		return outcome, errors.New("it pauses with the kind approval, which no operator could decide; " +
			"pause with the kind url, or set a member of extra and put a hook of type approval after it")
	}
	for member := range rawjson.Children(data) {
		if slices.Contains([]string{"tool", "model", "handoff", "extra", "run", "args", "prompt", "output"}, member.Name) {
			return outcome, fmt.Errorf("it has %s beside the verdict; a change goes under changes, and an answer under result", member.Name)
		}
	}
	outcome = processors.Outcome{Verdict: d.Verdict, Reason: d.Reason, Code: d.Code, Interrupt: d.Interrupt, Replayed: d.Replayed}
	if d.Result != nil {
		outcome.Output = d.Result.Output
	}
	if !d.Changes.IsZero() {
		outcome.Changes, err = changesOf(d.Changes, event)
	}
	return outcome, err
}

func decode(answer *nats.Msg) (d bus.Decision, data bus.JSON, err error) {
	body := bytes.TrimSpace(bytes.TrimPrefix(answer.Data, []byte("\ufeff")))
	switch {
	case len(body) == 0:
		return d, nil, errors.New(`it is empty; no objection is {"verdict":"continue"}`)
	case bus.ModeOf(answer) == bus.Binary:
		d, err = bus.DecodeDecision(answer)
	case rawjson.Get(body, "specversion") != nil:
		d, err = bus.DecodeDecision(answer)
		body = rawjson.Get(body, "data")
	default:
		d, err = bus.ParseDecision(body)
	}
	return d, body, err
}

// changesOf turns whole members into the changes that the event's point allows.
// What came back meaning the same is no change, so a hook that decodes and encodes
// the event does it no harm.
func changesOf(given bus.Changes, event *bus.Event) (changes processors.Changes, err error) {
	was, now := &event.Data, event.Data
	if err := now.Apply(given); err != nil {
		return changes, err
	}
	if err := checkFixed(given, event, &now); err != nil {
		return changes, err
	}
	if (was.Tool.Args != nil && now.Tool.Args == nil && event.Point == bus.BeforeTool) ||
		(was.Model.Prompt != nil && now.Model.Prompt == nil && event.Point == bus.BeforeModel) {
		return changes, errors.New("it leaves out the arguments or the prompt; each member of changes must be whole")
	}
	if now.Tool.Args != nil {
		changes.Args = changedValue(was.Tool.Args, now.Tool.Args)
	}
	if now.Model.Prompt != nil {
		changes.Prompt = changedValue(was.Model.Prompt, now.Model.Prompt)
	}
	changes.HandoffTarget = changedText(was.Handoff.Target, now.Handoff.Target)
	changes.HandoffReason = changedText(was.Handoff.Reason, now.Handoff.Reason)
	changes.HandoffContext = changedValue(was.Handoff.Context, now.Handoff.Context)
	changes.Output = changedValue(was.Result.Output, now.Result.Output)
	changes.Error = changedText(was.Result.Error, now.Result.Error)
	if was.Extra != nil || !rawjson.Equal(now.Extra, bus.JSON("{}")) {
		changes.Extra = changedValue(was.Extra, now.Extra)
	}
	return changes, nil
}

// checkFixed refuses a change to what no hook may change. Such a member may be left out.
func checkFixed(given bus.Changes, event *bus.Event, now *bus.Data) error {
	was := &event.Data
	usageKept := was.Result.Usage == now.Result.Usage || (was.Result.Usage != nil && now.Result.Usage != nil && *was.Result.Usage == *now.Result.Usage)
	allowed := map[string]bool{
		"tool.args": true, "model.prompt": true, "result.output": true, "result.error": true,
		"handoff.target": true, "handoff.reason": true, "handoff.context": true,

		"tool.name":               was.Tool.Name == now.Tool.Name,
		"tool.paths":              slices.Equal(was.Tool.Paths, now.Tool.Paths),
		"tool.annotations":        was.Tool.Annotations == now.Tool.Annotations,
		"model.name":              was.Model.Name == now.Model.Name,
		"model.iteration":         was.Model.Iteration == now.Model.Iteration,
		"model.context_tokens":    was.Model.ContextTokens == now.Model.ContextTokens,
		"model.max_output_tokens": was.Model.MaxOutputTokens == now.Model.MaxOutputTokens,
		"model.run_usage":         was.Model.RunUsage == now.Model.RunUsage,
		"handoff.from":            was.Handoff.From == now.Handoff.From,
		"result.duration_ms":      was.Result.DurationMS == now.Result.DurationMS,
		"result.usage":            usageKept,
		"result.handled_by":       was.Result.HandledBy == now.Result.HandledBy,
	}
	data, err := event.EncodeData()
	if err != nil {
		return err
	}
	for _, whole := range []rawjson.Member{
		{Name: "tool", Value: given.Tool}, {Name: "model", Value: given.Model},
		{Name: "handoff", Value: given.Handoff}, {Name: "result", Value: given.Result},
	} {
		if whole.Value == nil {
			continue
		}
		sent := rawjson.ByName(rawjson.Get(data, whole.Name))
		for member := range rawjson.Children(whole.Value) {
			path := whole.Name + "." + member.Name
			switch ok, known := allowed[path]; {
			case known && !ok:
				return fmt.Errorf("it changes %s, which no hook may change", path)
			case !known && !rawjson.Equal(member.Value, sent[member.Name]):
				return fmt.Errorf("it adds or changes a member of %s that no hook may change", whole.Name)
			}
		}
	}
	return nil
}

// changedValue takes a value that was left out for null.
func changedValue(was, now bus.JSON) bus.JSON {
	null := bus.JSON("null")
	if was == nil {
		was = null
	}
	if now == nil {
		now = null
	}
	if rawjson.Equal(was, now) {
		return nil
	}
	return now
}

func changedText(was, now string) *string {
	if was == now {
		return nil
	}
	return &now
}
