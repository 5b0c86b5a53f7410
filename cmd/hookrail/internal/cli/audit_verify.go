package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/audit"
)

type verifyFlags struct {
	server   natsFlags
	start    audit.Start
	options  audit.VerifyOptions
	keyFiles []string
	asJSON   bool
}

func newVerifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check that the stream, or an exported file, is whole and unchanged",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := f.verify(cmd.Context(), args)
			if err != nil {
				return err
			}
			if f.asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				printVerification(cmd, report)
			}
			if err == nil && !report.OK {
				return &cmdline.ExitError{Status: cmdline.ExitFailed}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.keyFiles, "public-key", nil, "PEM `FILE` of the sealer's public key; may be repeated")
	flags.DurationVar(&f.options.MaxUnsealed, "max-unsealed", 0, "fail if a record has had no checkpoint for this `AGE`")
	flags.DurationVar(&f.options.Settle, "settle", 15*time.Second, "the `TIME` that a worker has to fill a hole in its numbers")
	registerStartFlags(flags, &f.start)
	cmd.MarkFlagsMutuallyExclusive("after", "since")
	registerJSONFlag(flags, &f.asJSON)
	f.server.register(flags)
	return cmd
}

func (f *verifyFlags) verify(ctx context.Context, files []string) (report *audit.Report, err error) {
	for _, path := range f.keyFiles {
		keys, err := audit.ReadPublicKeys(path)
		if err != nil {
			return nil, fmt.Errorf("--public-key: %w", err)
		}
		f.options.PublicKeys = append(f.options.PublicKeys, keys...)
	}
	// The library takes zero for its default.
	f.options.Settle = max(f.options.Settle, time.Nanosecond)
	if len(files) == 0 {
		err = f.server.asAuditor(func(js jetstream.JetStream) (err error) {
			report, err = audit.Verify(ctx, js, f.start, f.options)
			return err
		})
		return report, err
	}
	if f.start != (audit.Start{}) {
		return nil, usageErrorf("--after and --since are for the stream; a file is verified whole")
	}
	file, err := os.Open(files[0])
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file; an export is read twice, so it cannot come through a pipe", files[0])
	}
	if report, err = audit.VerifyExport(ctx, file, f.options); err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	return report, nil
}

func printVerification(cmd *cobra.Command, r *audit.Report) {
	if r.OK {
		cmd.Println("OK: no record is changed, missing or out of order.")
	} else {
		cmd.Printf("FAILED: %s.\n", counted(r.ProblemCount, "problem"))
	}
	for _, p := range r.Problems {
		where := fmt.Sprintf("sequence %d", p.Sequence)
		if p.Record != "" {
			where = "record " + p.Record + ", " + where
		}
		if p.Line != 0 {
			where += fmt.Sprintf(", line %d", p.Line)
		}
		cmd.Println(printable(fmt.Sprintf("  %s: %s: %s", strings.ReplaceAll(string(p.Kind), "_", " "), where, p.Detail)))
	}
	say := func(applies bool, format string, args ...any) {
		if applies {
			cmd.Printf(format+"\n", args...)
		}
	}
	say(r.ProblemCount > len(r.Problems), "  and %d more", r.ProblemCount-len(r.Problems))
	say(true, "Checked %s of %s, and %s.", counted(r.Records, "record"), counted(r.Workers, "worker"), counted(r.Checkpoints, "checkpoint"))
	say(!r.Begins.IsZero(), "The history runs from sequence %d, stored at %s, to %d.", r.First, r.Begins.UTC().Format(time.RFC3339), r.Last)
	say(r.First > 1, "What came before sequence %d was removed by retention, or left out.", r.First)
	say(r.Checkpoints == 0 && r.Records > 0, "There is no checkpoint, so nothing proves these records.")
	say(true, "Not sealed yet: %s at the end.", counted(r.Unsealed, "record"))
	say(r.Duplicates > 0, "Stored twice after a fault: %s.", counted(r.Duplicates, "record"))
	say(r.Awaited > 0, "Still awaited from a worker when the export was taken: %s.", counted(r.Awaited, "record"))
	say(r.SignaturesChecked && r.Checkpoints > 0, "Signatures were checked.")
	say(!r.SignaturesChecked, "Signatures went unchecked: give --public-key to know who sealed.")
}

func counted[N int | uint64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
