package cli

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/unstable/report"
)

const maxReportRows = 2_000_000

func newReportCommand() *cobra.Command {
	var server natsFlags
	var filters filterFlags
	var query report.Query
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up calls, denials, tokens and cost from the audit stream",
		Long: "Sum up calls, denials, tokens and cost from the audit stream.\n" +
			"A call counts once, however often it was retried or asked while it waited for approval.",
		Example: "  hookrail report --by user,model --since 30d\n  hookrail report --by day,fields.team --tenant acme --csv > spend.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if query.Filter, err = filters.filter(); err != nil {
				return err
			}
			for i, name := range query.By {
				// The names of fields keep their letter case.
				kind, field, dotted := strings.Cut(strings.TrimSpace(name), ".")
				if query.By[i] = strings.ToLower(kind); dotted {
					query.By[i] += "." + field
				}
			}
			if err := query.Check(); err != nil {
				return usageErrorf("--by: %w", err)
			}
			return server.asAuditor(func(js jetstream.JetStream) error {
				found, err := report.NewSource(js, maxReportRows, false).Report(cmd.Context(), query)
				if err != nil {
					return err
				}
				if found.Unreadable > 0 {
					cmd.PrintErrf("hookrail: %d stored messages cannot be read, and are left out; `hookrail audit` names them\n", found.Unreadable)
				}
				for _, name := range absentFields(query.By, found.Rows) {
					cmd.PrintErrf("hookrail: no selected record has %s; `audit.fields` in the configuration names the fields that are recorded\n", printable(name))
				}
				switch {
				case asJSON:
					return printReportJSON(cmd.OutOrStdout(), query.By, found.Rows)
				case asCSV:
					return printReportCSV(cmd.OutOrStdout(), query.By, found.Rows)
				}
				return printReportTable(cmd, query.By, found)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&query.By, "by", []string{"tenant", "agent"}, "group by these `NAMES`: "+report.Groupings)
	cmdline.WithoutVariable(flags, "by")
	filters.register(flags)
	flags.BoolVar(&asJSON, "json", false, "print the rows as a JSON array")
	flags.BoolVar(&asCSV, "csv", false, "print the rows as CSV, for a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	server.register(flags)
	return cmd
}

// absentFields returns the groupings by a field for which there are rows, but none with a value.
func absentFields(by []string, rows []report.Row) (names []string) {
	for column, name := range by {
		hasValue := func(row report.Row) bool { return row.Keys[column] != "" }
		if strings.HasPrefix(name, "fields.") && len(rows) > 0 && !slices.ContainsFunc(rows, hasValue) {
			names = append(names, name)
		}
	}
	return names
}

var figureNames = []string{"calls", "denied", "input_tokens", "output_tokens", "cost_usd", "unpriced_calls", "last_seen"}

func figures(t report.Totals) []string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{
		number(t.Calls), number(t.Denied), number(t.InputTokens), number(t.OutputTokens), t.CostUSD.String(), number(t.UnpricedCalls), t.LastSeen.Format(time.RFC3339),
	}
}

func printReportTable(cmd *cobra.Command, by []string, found *report.Report) error {
	if len(found.Rows) == 0 {
		cmd.PrintErrln("No records match.")
		return nil
	}
	headings := slices.Concat(by, figureNames)
	for i, name := range headings {
		headings[i] = strings.ToUpper(strings.ReplaceAll(name, "_", " "))
	}
	t := newTable(cmd.OutOrStdout(), headings...)
	for _, row := range found.Rows {
		t.row(slices.Concat(row.Keys, figures(row.Totals))...)
	}
	if len(found.Rows) > 1 {
		t.row(slices.Concat([]string{"(total)"}, slices.Repeat([]string{" "}, len(by)-1), figures(found.Total))...)
	}
	err := t.flush()
	if unpriced := found.Total.UnpricedCalls; unpriced > 0 {
		cmd.PrintErrf("The cost leaves out %d of the calls, whose model had no price. Later calls get a cost from `prices` or `prices_file` at the top level of the configuration.\n", unpriced)
	}
	return err
}

func printReportJSON(out io.Writer, by []string, rows []report.Row) error {
	type object struct {
		report.Totals
		Keys map[string]string `json:",embed"` //nolint:staticcheck // It knows only the older name of this option.
	}
	objects := make([]object, len(rows))
	for i, row := range rows {
		objects[i] = object{row.Totals, map[string]string{}}
		for column, name := range by {
			objects[i].Keys[name] = row.Keys[column]
		}
	}
	return printJSON(out, objects)
}

func printReportCSV(out io.Writer, by []string, rows []report.Row) error {
	w := csv.NewWriter(out)
	// A failed write comes back from Error.
	_ = w.Write(slices.Concat(by, figureNames))
	for _, row := range rows {
		cells := make([]string, len(row.Keys))
		for i, key := range row.Keys {
			cells[i] = spreadsheetText(key)
		}
		_ = w.Write(append(cells, figures(row.Totals)...))
	}
	w.Flush()
	return w.Error()
}

// spreadsheetText puts an apostrophe before whatever a spreadsheet would take for a formula.
// In some locales it splits lines at semicolons, so a cell may start there too.
func spreadsheetText(text string) string {
	parts := strings.Split(printable(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeftFunc(part, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
