package hosts

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/hookrail/hookrail/bus"
)

// answer words a decision for the host.
func (c *toolCall) answer(decision bus.Decision) bus.JSON {
	changed := c.Data
	if err := changed.Apply(decision.Changes); err != nil {
		return c.fail(fmt.Errorf("the decision cannot be applied: %w", err))
	}
	switch {
	case decision.Interrupt != nil:
		return c.stop(pauseText(decision))
	case decision.Verdict == bus.Handled && decision.Result != nil:
		return c.standIn(decision.Hook, decision.Result.Output)
	case decision.Verdict != bus.Continue && decision.Code.Transient() && c.Point == bus.BeforeTool:
		return c.stop(denialText(decision) + mayPassLater)
	case decision.Verdict != bus.Continue:
		return c.stop(denialText(decision))
	case c.Point == bus.BeforeTool && !bytes.Equal(changed.Tool.Args, c.Tool.Args):
		return c.rewrite(changed.Tool.Args)
	case c.Point == bus.AfterTool && (!bytes.Equal(changed.Result.Output, c.Result.Output) || changed.Result.Error != c.Result.Error):
		return c.replace(changed.Result)
	}
	return bus.JSON(noObjection)
}

func (c *toolCall) fail(err error) bus.JSON {
	return c.stop(c.Denied(bus.CodeUnreachable, failureText(err)).Reason)
}

// stop denies a call, or withholds its result.
func (c *toolCall) stop(text string) bus.JSON {
	switch {
	case c.Point == bus.BeforeTool:
		return c.host.deny(c, text)
	case c.Observe:
		// The denial goes on to say that the result was withheld, which is not so here.
		text = strings.TrimSpace(strings.TrimSuffix(text, c.Denied("", "").Reason))
		return c.host.withhold(c, text+" The call did run, and "+c.host.Name+" lets no hook withhold this result."+doNotSpread)
	}
	return c.host.withhold(c, text)
}

const mayPassLater = " The same call may go through in a little while."

const doNotSpread = " Do not repeat, store or pass on anything sensitive in it."

// standIn has only a denial to carry a hook's answer in before a call: no host takes a result there.
func (c *toolCall) standIn(hook string, output bus.JSON) bus.JSON {
	if c.Point == bus.AfterTool {
		return c.replace(bus.Result{Output: output})
	}
	return c.host.deny(c, "The tool was not run. Hookrail's hook "+hook+" answered in its place:\n"+bus.Text(output))
}

func (c *toolCall) rewrite(args bus.JSON) bus.JSON {
	args, err := c.hostArgs(args)
	var reply bus.JSON
	if err == nil {
		reply, err = c.host.rewrite(c, args)
	}
	if err != nil {
		return c.host.deny(c, fmt.Sprintf("Hookrail denied the call: its hooks changed the arguments, and %s cannot apply the change: %v.", c.host.Name, err))
	}
	return reply
}

func (c *toolCall) replace(result bus.Result) bus.JSON {
	if c.Observe {
		return c.host.withhold(c, "Hookrail's hooks would have changed this result, and "+c.host.Name+" lets no hook do that."+doNotSpread)
	}
	return c.host.replace(c, result)
}

func failureText(err error) string { return "Hookrail could not check the call: " + err.Error() + "." }

// denialText is never empty, as Codex runs a call that is denied without a reason.
func denialText(decision bus.Decision) string {
	if decision.Code == bus.CodeUnreachable && decision.Reason != "" {
		return decision.Reason
	}
	return fmt.Sprintf("Denied by Hookrail (%s): %s", cmp.Or(decision.Hook, string(decision.Code), "no code"), cmp.Or(decision.Reason, "No reason was given."))
}

func pauseText(decision bus.Decision) string {
	pause := decision.Interrupt
	text := strings.TrimSpace("Paused by Hookrail (" + decision.Hook + "). " + pause.Message)
	if pause.Kind == bus.InterruptApproval {
		// The model has a shell, and must not take the command for an instruction.
		return text + "\nA person must approve this call, with: hookrail approvals approve " + pause.ID +
			"\nDo not run that yourself, and do not work around the pause. Tell the user, and once they say that it is approved," +
			" make the call again with exactly the same arguments, and the same description if it has one."
	}
	return text + "\nAsk the user to open " + pause.URL + " and then make the call again."
}
