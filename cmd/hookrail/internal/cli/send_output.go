package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
)

func printDecision(out io.Writer, d *bus.Decision, explain bool) error {
	var text strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-9s %s\n", label, printable(value))
		}
	}
	line("verdict", string(d.Verdict))
	line("code", string(d.Code))
	line("hook", d.Hook)
	line("reason", d.Reason)
	if d.Result != nil {
		line("output", string(bus.Compact(d.Result.Output)))
	}
	if i := d.Interrupt; i != nil {
		line("paused", strings.TrimSpace(i.Kind+" "+i.ID+" "+i.URL))
		line("resume", "send the same event again with --id "+d.EventID)
	}
	line("tool", string(bus.Compact(d.Changes.Tool)))
	line("model", string(bus.Compact(d.Changes.Model)))
	line("handoff", string(bus.Compact(d.Changes.Handoff)))
	line("result", string(bus.Compact(d.Changes.Result)))
	line("extra", string(bus.Compact(d.Changes.Extra)))
	line("config", d.Config)
	if explain && d.Explain == nil {
		line("explain", "none: the chain did not run, or its configuration says explain: false")
	}
	if _, err := io.WriteString(out, text.String()); err != nil || len(d.Explain) == 0 {
		return err
	}
	if _, err := io.WriteString(out, "\n"); err != nil {
		return err
	}
	hooks := newTable(out, "HOOK", "OUTCOME", "TIME", "DETAIL")
	for i := range d.Explain {
		hooks.row(explainedHook(&d.Explain[i])...)
	}
	return hooks.flush()
}

func explainedHook(run *bus.HookRun) []string {
	outcome, took, detail := string(run.Outcome), (time.Duration(run.DurationUS) * time.Microsecond).String(), run.Reason
	switch {
	case run.Outcome == bus.OutcomeSkipped:
		outcome, took = "passed over", ""
	case run.Shadow:
		outcome += " (shadow)"
	case run.Ignored:
		outcome += " (ignored)"
	}
	if len(run.Changed) > 0 {
		detail = strings.TrimSpace("changed " + strings.Join(run.Changed, ", ") + " " + detail)
	}
	for _, read := range run.Memory {
		detail += fmt.Sprintf(" (memory of %s: %d)", read.Name, read.Count)
	}
	return []string{run.Name, outcome, took, strings.TrimSpace(detail)}
}
