package processors

import (
	"context"

	"github.com/hookrail/hookrail/bus"
)

// Edit replaces the arguments that a tool call was sent with. Unlike a change, it is checked from the top:
// what the hooks so far did is undone, and every hook but the one that gave it runs on the edited call.
type Edit struct {
	// ID names the edit, and must be the same at each retry of the event.
	ID   string
	Args bus.JSON
	// By is the person who made it, for the record.
	By string
}

func (e *Edit) check(verdict bus.Verdict, event *bus.Event) error {
	switch {
	case event.Point != bus.BeforeTool || verdict != bus.Continue || e.ID == "":
		return Failf("an edit needs an id, and goes with continue before a tool call")
	case event.EditID != "":
		return Failf("a call can be edited only once")
	}
	if err := bus.CheckJSON(e.Args); err != nil {
		return Failf("its edit is refused: %w", err)
	}
	return nil
}

// restart takes the event back to how it was sent, but for the edit that the last hook gave.
// That hook's own undo is kept, as it does not run again.
func (p *pass) restart(ctx context.Context, outcome *Outcome) {
	p.editor = new(p.Hooks[len(p.Hooks)-1])
	p.editor.Changed = []string{"tool.args"}
	var kept []func(context.Context)
	if outcome.Undo != nil {
		p.undo, kept = p.undo[:len(p.undo)-1], append(kept, outcome.Undo)
	}
	p.Undo(ctx)
	clear(p.passedOver)
	p.undo, p.Hooks, p.EditedBy, p.current = kept, nil, clip(outcome.Edit.By), *p.original
	p.current.Tool.Args, p.current.EditID = outcome.Edit.Args, outcome.Edit.ID
}
