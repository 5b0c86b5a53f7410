package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
)

func newAuditCommand() *cobra.Command {
	var server natsFlags
	var filters filterFlags
	var query audit.Query
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Read, follow, export or verify the audit stream",
		Example: "  hookrail audit --verdict deny --since 1h\n  hookrail audit --json --follow --durable siem",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if query.Filter, err = filters.filter(); err != nil {
				return err
			}
			if query.Durable != "" && bus.CheckName(query.Durable) != nil {
				return usageErrorf("--durable must be 1 to 64 of A-Z, a-z, 0-9, _ and -")
			}
			query.Ops, query.OnUnreadable = true, warnUnreadable(cmd)
			return server.asAuditor(func(js jetstream.JetStream) error { return printEntries(cmd, js, &query, asJSON) })
		},
	}
	flags := cmd.Flags()
	filters.register(flags)
	flags.BoolVarP(&query.Follow, "follow", "f", false, "go on with new entries until interrupted")
	flags.StringVar(&query.Durable, "durable", "", "go on where the last reader of this `NAME` stopped")
	flags.BoolVar(&asJSON, "json", false, "print one CloudEvent a line, as stored")
	server.register(flags)
	cmd.AddCommand(newExportCommand(), newVerifyCommand(), newKeygenCommand())
	return cmd
}

func warnUnreadable(cmd *cobra.Command) func(uint64, error) {
	return func(sequence uint64, err error) { cmd.PrintErrf("hookrail: skipping sequence %d: %v\n", sequence, err) }
}

func printEntries(cmd *cobra.Command, js jetstream.JetStream, query *audit.Query, asJSON bool) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	printed, onTerminal := 0, isTerminal(os.Stdout)
	for entry, err := range audit.Read(cmd.Context(), js, *query) {
		if query.Follow && errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		if asJSON {
			err = printStored(out, entry.Raw, onTerminal)
		} else {
			err = printEntry(out, &entry, printed == 0)
		}
		// A durable position must not pass an entry that is still in the buffer.
		if printed++; err == nil && (query.Follow || query.Durable != "") {
			err = out.Flush()
		}
		if err != nil {
			return err
		}
	}
	if printed == 0 && !asJSON {
		cmd.PrintErrln("No records match.")
	}
	return out.Flush()
}

// printStored keeps the bytes. Only line breaks between tokens go and, on a
// terminal, what it would act on becomes a JSON escape.
func printStored(out io.Writer, raw bus.JSON, onTerminal bool) error {
	if bytes.ContainsAny(raw, "\r\n\t") {
		raw = bus.Compact(raw)
	}
	if onTerminal {
		var safe []byte
		for _, r := range string(raw) {
			if unicode.IsPrint(r) {
				safe = append(safe, string(r)...)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
		raw = safe
	}
	_, err := fmt.Fprintf(out, "%s\n", []byte(raw))
	return err
}

// entryRow has fixed widths, as a table that fits its cells would have to hold them all.
const entryRow = "%-20s  %-22s  %-14s  %-22s  %-10s  %s"

func printEntry(out io.Writer, entry *audit.Entry, first bool) error {
	row := func(cells ...any) error {
		_, err := fmt.Fprintln(out, strings.TrimRight(printable(fmt.Sprintf(entryRow, cells...)), " "))
		return err
	}
	if first {
		if err := row("TIME", "TENANT/AGENT", "POINT", "NAME", "VERDICT", "DETAIL"); err != nil {
			return err
		}
	}
	at := entry.Time().UTC().Format("2006-01-02T15:04:05Z")
	if r := entry.Record; r != nil {
		return row(at, cmp.Or(r.Tenant, "-")+"/"+cmp.Or(r.Agent, "-"), cmp.Or(r.Point, "-"), cmp.Or(r.Name, "-"), r.Verdict, recordDetail(r))
	}
	if a := entry.Action(); a != nil {
		detail := pairs("user", a.User, "run", a.Run, "hook", a.Hook, "interrupt", a.Interrupt, "key", a.Key, "amount", a.Amount, "from", a.PreviousConfig, "to", a.Config)
		return row(at, cmp.Or(a.Tenant, "*")+"/"+cmp.Or(a.Agent, "*"), "operator", cmp.Or(a.By, "-"), a.Action, strings.Join(append(detail, a.Reason), " "))
	}
	unrecorded := entry.Unrecorded()
	if !unrecorded.UncleanSince.IsZero() {
		if err := row(at, "*/*", "-", "-", "unrecorded", "serve has started after an unclean end; its last records before that may be missing"); err != nil {
			return err
		}
	}
	for _, count := range unrecorded.Counts {
		detail := fmt.Sprintf("%d calls have no record: %s", count.Count, count.Cause)
		if err := row(at, cmp.Or(count.Tenant, "-")+"/*", "-", "-", "unrecorded", detail); err != nil {
			return err
		}
	}
	return nil
}

func recordDetail(r *bus.Record) string {
	detail := pairs("user", r.Run.User, "run", r.Run.ID, "hook", r.Hook, "code", string(r.Code), "rerouted_from", r.ReroutedFrom, "supersedes", r.Supersedes)
	if r.Interrupt != nil {
		detail = append(detail, pairs("paused", r.Interrupt.Kind, "interrupt", r.Interrupt.ID)...)
	}
	for _, run := range r.Hooks {
		switch {
		case (run.Shadow || run.Ignored) && run.Outcome != bus.OutcomeContinue:
			detail = append(detail, fmt.Sprintf("(%s: %s, not enforced)", run.Name, run.Outcome))
		case !run.Shadow && len(run.Changed) > 0 && !r.Enforced:
			detail = append(detail, fmt.Sprintf("(%s would have changed %s, not enforced)", run.Name, strings.Join(run.Changed, ", ")))
		case !run.Shadow && len(run.Changed) > 0:
			detail = append(detail, fmt.Sprintf("(%s changed %s)", run.Name, strings.Join(run.Changed, ", ")))
		}
	}
	if r.Result != nil && !r.Result.OK {
		detail = append(detail, "(the call failed)")
	}
	return strings.Join(append(detail, r.Reason), " ")
}

// pairs takes names and values in turn, and returns name=value for each value that is set.
func pairs(namesAndValues ...string) (set []string) {
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		if value := namesAndValues[i+1]; value != "" {
			set = append(set, namesAndValues[i]+"="+value)
		}
	}
	return set
}
