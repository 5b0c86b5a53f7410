package loader

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// journaled gives a retry of an event the hook's first answer, without running the hook again.
type journaled struct {
	processors.Hook
	name   string
	shadow bool
	store  *vault.Vault
	life   time.Duration
}

// journaledOutcome holds JSON as bytes, so that it comes back exactly.
type journaledOutcome struct {
	Verdict        bus.Verdict `json:"verdict,omitzero"`
	Reason         string      `json:"reason,omitzero"`
	Code           bus.Code    `json:"code,omitzero"`
	Answer         []byte      `json:"answer,omitzero"`
	Args           []byte      `json:"args,omitzero"`
	Prompt         []byte      `json:"prompt,omitzero"`
	HandoffTarget  *string     `json:"handoff_target,omitzero"`
	HandoffReason  *string     `json:"handoff_reason,omitzero"`
	HandoffContext []byte      `json:"handoff_context,omitzero"`
	Output         []byte      `json:"output,omitzero"`
	Error          *string     `json:"error,omitzero"`
	Extra          []byte      `json:"extra,omitzero"`
}

func (j *journaled) Run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	// The hook may write into its copy of the event, so the entry is named first.
	entry, point := j.store.Journal(event, j.name, j.shadow, j.life), event.Point
	first, err := entry.Read(ctx)
	if err != nil {
		return hooktype.Failed(err)
	}
	if first != nil {
		return replay(first)
	}
	outcome, err := j.Hook.Run(ctx, event)
	// An answer that rests on a reservation would outlive that reservation's undo.
	if err != nil || outcome.Interrupt != nil || outcome.Undo != nil || outcome.Edit != nil || !isSound(ctx, outcome, point) {
		return outcome, err
	}
	c := &outcome.Changes
	own, err := json.Marshal(journaledOutcome{
		outcome.Verdict, outcome.Reason, outcome.Code, outcome.Output,
		c.Args, c.Prompt, c.HandoffTarget, c.HandoffReason, c.HandoffContext, c.Output, c.Error, c.Extra,
	}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return processors.Outcome{}, err
	}
	if first, err = entry.Write(ctx, own); err != nil {
		return hooktype.Failed(err)
	}
	if bytes.Equal(first, own) {
		return outcome, nil
	}
	return replay(first)
}

func replay(stored []byte) (processors.Outcome, error) {
	var o journaledOutcome
	if json.Unmarshal(stored, &o) != nil {
		return processors.Outcome{}, processors.Failf("its journaled answer cannot be read")
	}
	return processors.Outcome{Verdict: o.Verdict, Reason: o.Reason, Code: o.Code, Output: o.Answer, Changes: processors.Changes{
		Args: o.Args, Prompt: o.Prompt, HandoffTarget: o.HandoffTarget, HandoffReason: o.HandoffReason,
		HandoffContext: o.HandoffContext, Output: o.Output, Error: o.Error, Extra: o.Extra,
	}}, nil
}

// isSound reports whether a chain would take the outcome. One that it would not is a failure, and is not journaled.
func isSound(ctx context.Context, outcome processors.Outcome, point bus.Point) bool {
	chain, err := processors.NewChain(processors.Step{Name: "journal", Inline: true, Hook: processors.Func(
		func(context.Context, *bus.Event) (processors.Outcome, error) { return outcome, nil },
	)})
	return err == nil && len(chain.Run(ctx, &bus.Event{Point: point}).Errors) == 0
}
