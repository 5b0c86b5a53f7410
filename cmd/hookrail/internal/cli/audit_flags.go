package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
)

// filterFlags select records.
type filterFlags struct {
	audit.Filter
	verdict, code, point string
}

func (f *filterFlags) register(flags *pflag.FlagSet) {
	flags.Var((*nonEmpty)(&f.Tenant), "tenant", "only the tenant of this `NAME`")
	flags.Var((*nonEmpty)(&f.Agent), "agent", "only the agent of this `NAME`")
	flags.Var((*nonEmpty)(&f.User), "user", "only runs of the user with this `ID`")
	flags.Var((*nonEmpty)(&f.Run), "run", "only the run with this `ID`")
	flags.Var((*nonEmpty)(&f.Call), "call", "only the call with this `ID`")
	flags.Var((*nonEmpty)(&f.Tool), "tool", "only tools that match this `GLOB`")
	flags.Var((*nonEmpty)(&f.Model), "model", "only models that match this `GLOB`")
	flags.Var((*nonEmpty)(&f.verdict), "verdict", "only this `VERDICT`: continue, handled or deny")
	flags.Var((*nonEmpty)(&f.code), "code", "only denials with this `CODE`, such as budget")
	flags.Var((*nonEmpty)(&f.Hook), "hook", "only calls settled by the hook of this `NAME`")
	flags.Var((*nonEmpty)(&f.point), "point", "only this `POINT`, such as before_tool")
	flags.Var((*moment)(&f.Since), "since", "only from this `TIME` on: "+momentForms)
	flags.Var((*moment)(&f.Until), "until", "only before this `TIME`")
}

func (f *filterFlags) filter() (audit.Filter, error) {
	f.Verdict, f.Code, f.Point = bus.Verdict(strings.ToLower(f.verdict)), bus.Code(strings.ToLower(f.code)), bus.Point(strings.ToLower(f.point))
	if err := f.Check(); err != nil {
		return audit.Filter{}, usageErrorf("%w", err)
	}
	// It is no error, as a hook written in Go can have codes of its own.
	if f.Code != "" && !slices.Contains(builtInCodes, f.Code) {
		fmt.Fprintf(os.Stderr, "warning: the code %q is not one of %v\n", string(f.Code), builtInCodes)
	}
	return f.Filter, nil
}

var builtInCodes = []bus.Code{
	bus.CodePolicy, bus.CodeTokenLimit, bus.CodeBudget, bus.CodeApprovalDeclined, bus.CodeStopped, bus.CodeHookError,
	bus.CodeHookTimeout, bus.CodeInvalidEvent, bus.CodeTooLarge, bus.CodeExpired, bus.CodeOverloaded, bus.CodeAuditUnavailable,
}

func registerStartFlags(flags *pflag.FlagSet, start *audit.Start) {
	flags.Uint64Var(&start.After, "after", 0, "start after this `SEQUENCE` of the stream")
	flags.Var((*moment)(&start.Since), "since", "start at this `TIME`: "+momentForms)
}

// nonEmpty is a flag for a filter. An empty value, as from an unset shell variable, would select everybody's records.
type nonEmpty string

func (*nonEmpty) Type() string     { return "string" }
func (n *nonEmpty) String() string { return string(*n) }

func (n *nonEmpty) Set(text string) error {
	if text == "" {
		return errors.New("a filter cannot be empty; leave the flag out to select everything")
	}
	*n = nonEmpty(text)
	return nil
}

const momentForms = "an age such as 90m or 7d, a date in UTC, or an RFC 3339 time"

// moment is a flag for a time in the past.
type moment time.Time

func (*moment) Type() string   { return "time" }
func (*moment) String() string { return "" }

func (m *moment) Set(text string) error {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			*m = moment(at)
			return nil
		}
	}
	days, rest, hasDays := strings.Cut(strings.ToLower(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	count, daysErr := strconv.ParseUint(days, 10, 16)
	age, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || age < 0 {
		return errors.New("give " + momentForms + " such as 2026-03-01T10:00:00Z")
	}
	*m = moment(time.Now().UTC().AddDate(0, 0, -int(count)).Add(-age))
	return nil
}

// asAuditor connects, runs use, and disconnects.
func (f *natsFlags) asAuditor(use func(jetstream.JetStream) error) error {
	conn, err := f.connect(roleAuditor)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := bus.JetStream(conn)
	if err != nil {
		return err
	}
	return use(js)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
