package replay

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

const (
	// What the recorder puts in place of a value that it scrubs, and at the end of an error that it cuts.
	scrubMark    = "[REDACTED]"
	truncateMark = "…(truncated)"

	// Scrubbed values deeper or more numerous than this make all that holds them unknown.
	maxScrubDepth = 4
	maxScrubPaths = 32
)

// rebuilt is the event that a record was made of, as far as the record tells.
type rebuilt struct {
	record  *bus.Record
	event   *bus.Event
	unknown []loader.Unknown
}

func rebuild(r *bus.Record) *rebuilt {
	e := &bus.Event{Tenant: r.Tenant, Agent: r.Agent, Point: r.Point, ID: r.Event.ID, Source: r.Event.Source}
	e.CallID, e.Run = r.CallID, r.Run
	// The record has other arguments than the pause before it, which one identity may not have.
	if r.EditedBy != "" {
		e.ID += " edited"
	}
	b := &rebuilt{record: r, event: e, unknown: make([]loader.Unknown, 0, 6)}
	b.lack(RunContext, "run", "context")
	b.lack(NeverStored, "extra")
	payload := cmp.Or(r.Payload, &bus.Payload{})
	switch {
	case r.Point.IsTool():
		e.Tool = bus.Tool{Name: r.Name, Args: payload.Args, Paths: payload.Paths, Annotations: r.Annotations}
		b.content("tool.args", payload.Args)
		b.content("tool.paths", nil)
	case r.Point.IsModel():
		e.Model = bus.Model{Name: r.Name, Prompt: payload.Prompt, Iteration: r.Iteration, ContextTokens: r.ContextTokens, MaxOutputTokens: r.MaxOutputTokens}
		b.content("model.prompt", payload.Prompt)
		b.lack(NeverStored, "model", "run_usage")
	default:
		e.Handoff = bus.Handoff{Target: cmp.Or(r.ReroutedFrom, r.Name), Reason: payload.Reason, Context: payload.Context}
		b.content("handoff.reason", nil)
		b.content("handoff.context", payload.Context)
		if e.Handoff.From = r.HandoffFrom; r.HandoffFrom == "" {
			b.lack(NeverStored, "handoff", "from")
		}
	}
	if r.Result != nil {
		b.result(r.Result, payload.Output)
	}
	return b
}

func (b *rebuilt) lack(reason Reason, path ...string) {
	b.unknown = append(b.unknown, loader.Unknown{Path: path, Cause: string(reason)})
}

func (b *rebuilt) result(stored *bus.RecordedResult, output bus.JSON) {
	b.event.Result = bus.Result{Output: output, DurationMS: stored.DurationMS, Usage: stored.Usage, HandledBy: stored.HandledBy}
	b.content("result.output", output)
	// OK is as sent, whatever error a hook has put there since.
	if stored.OK {
		return
	}
	b.event.Result.Error = cmp.Or(stored.Error, scrubMark)
	if b.changedByHook("result.error") || strings.Contains(b.event.Result.Error, scrubMark) || strings.HasSuffix(stored.Error, truncateMark) {
		b.lack(Scrubbed, "result", "error")
	}
}

// content notes what is not known of a member that only a payload holds.
func (b *rebuilt) content(member string, stored bus.JSON) {
	holder, name, _ := strings.Cut(member, ".")
	switch payload := b.record.Payload; {
	case payload == nil || payload.Omitted:
		b.lack(NoPayload, holder, name)
	case !slices.Contains(payload.Altered, member):
	case b.changedByHook(member) || (member == "result.output" && b.answered()):
		b.lack(Scrubbed, holder, name)
	case b.isEdited(member) && !bytes.Contains(stored, []byte(scrubMark)):
	default:
		for _, path := range scrubbedPaths([]string{holder, name}, stored, maxScrubDepth) {
			b.lack(Scrubbed, path...)
		}
	}
}

func (b *rebuilt) isEdited(member string) bool {
	return member == "tool.args" && b.record.EditedBy != ""
}

// changedByHook does not count an approver's edit, as the chain ran from the top on the edited call.
func (b *rebuilt) changedByHook(member string) bool {
	changes := 0
	for _, run := range b.record.Hooks {
		if !run.Shadow && slices.Contains(run.Changed, member) {
			changes++
		}
	}
	return changes > 1 || (changes == 1 && !b.isEdited(member))
}

func (b *rebuilt) answered() bool {
	return slices.ContainsFunc(b.record.Hooks, func(run bus.HookRun) bool { return !run.Shadow && run.Outcome == bus.OutcomeHandled })
}

// scrubbedPaths narrows a scrubbed value to the keys that bear the mark, so that a
// rule on an amount can be judged although the address beside it is gone.
func scrubbedPaths(path []string, value bus.JSON, depth int) (paths [][]string) {
	var members map[string]jsontext.Value
	if depth == 0 || json.Unmarshal(value, &members) != nil {
		return [][]string{path}
	}
	for name, member := range members {
		if strings.Contains(name, scrubMark) {
			return [][]string{path}
		}
		if bytes.Contains(member, []byte(scrubMark)) {
			paths = append(paths, scrubbedPaths(append(slices.Clip(path), name), bus.JSON(member), depth-1)...)
		}
	}
	if len(paths) == 0 || len(paths) > maxScrubPaths {
		return [][]string{path}
	}
	return paths
}
