package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/cases"
)

func newTestCommand() *cobra.Command {
	var options cases.Options
	var junit string
	var asJSON, verbose bool
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run test cases against a configuration, with no server",
		Long: "Run test cases against a configuration, with no server. Each case is an event and what to expect of its\n" +
			"decision; `hookrail init` writes some to start from. The exit status is 1 if a case fails.",
		Example: "  hookrail test hookrail.test.yaml\n  hookrail test hookrail.test.yaml -c candidate.yaml --junit report.xml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			var all testRun
			for _, path := range paths {
				report, err := cases.Run(cmd.Context(), path, options)
				if err != nil {
					return errors.Join(err, writeJUnit(junit, all.Files, path, err))
				}
				all.Files, all.Failed, all.Passed = append(all.Files, report), all.Failed+report.Failed, all.Passed+len(report.Cases)-report.Failed
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), all)
			} else {
				err = all.print(cmd.OutOrStdout(), verbose)
			}
			if err = errors.Join(err, writeJUnit(junit, all.Files, "", nil)); err == nil && all.Failed > 0 {
				return &cmdline.ExitError{Status: cmdline.ExitFailed}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Config, "config", "c", "", "configuration `FILE`, in place of the one that the cases name")
	flags.StringVar(&junit, "junit", "", "also write a JUnit XML report to `FILE`")
	flags.BoolVarP(&verbose, "verbose", "v", false, "show what each hook did in the cases that pass too")
	registerJSONFlag(flags, &asJSON)
	return cmd
}

type testRun struct {
	Passed int             `json:"passed"`
	Failed int             `json:"failed"`
	Files  []*cases.Report `json:"files"`
}

func (r *testRun) print(out io.Writer, verbose bool) error {
	var text strings.Builder
	var configs []string
	for _, report := range r.Files {
		configs = append(configs, report.Config)
		for _, result := range report.Cases {
			if result.Passed {
				fmt.Fprintf(&text, "ok    %s\n", printable(result.Name))
			} else {
				fmt.Fprintf(&text, "FAIL  %s (%s:%d)\n", printable(result.Name), printable(report.File), result.Line)
			}
			if verbose || !result.Passed {
				text.WriteString(caseDetail(&result, "      "))
			}
		}
	}
	fmt.Fprintf(&text, "%d passed, %d failed, against %s\n", r.Passed, r.Failed, printable(strings.Join(slices.Compact(configs), ", ")))
	_, err := io.WriteString(out, text.String())
	return err
}

func caseDetail(result *cases.Result, indent string) string {
	var text strings.Builder
	for _, line := range result.Differences {
		text.WriteString(indent + printable(line) + "\n")
	}
	for _, line := range result.Trace() {
		text.WriteString(indent + "| " + printable(line) + "\n")
	}
	return text.String()
}
