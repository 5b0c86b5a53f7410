package cli

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/replay"
)

type replayFlags struct {
	server                   natsFlags
	filters                  filterFlags
	config                   string
	maxChanged, maxNotJudged share
	asJSON                   bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay -c NEW.yaml [EXPORT]",
		Short: "Try a configuration on the audit history, and see which verdicts would change",
		Long: "Try a configuration on the audit history, or on a file from `hookrail audit export`, and see which verdicts would change.\n" +
			"It writes nothing, and runs no remote hook. Budgets, memory and handoff limits are simulated.",
		Example: "  hookrail replay -c new.yaml --since 7d --max-changed 1%",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := f.replay(cmd, args)
			if err != nil {
				return err
			}
			if f.asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				err = printReplay(cmd, report)
			}
			return errors.Join(err, f.gate(report))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.config, "config", "c", "", "the candidate configuration `FILE`")
	flags.Var(&f.maxChanged, "max-changed", "fail if more than this `SHARE` of the judged records change, such as 1% or 0.01")
	flags.Var(&f.maxNotJudged, "max-not-judged", "fail if more than this `SHARE` of the records cannot be judged")
	f.filters.register(flags)
	registerJSONFlag(flags, &f.asJSON)
	f.server.register(flags)
	return cmd
}

func (f *replayFlags) replay(cmd *cobra.Command, files []string) (report *replay.Report, err error) {
	if f.config == "" {
		return nil, usageErrorf("give the candidate configuration with -c")
	}
	filter, err := f.filters.filter()
	if err != nil {
		return nil, err
	}
	filtered := filter != audit.Filter{Tenant: filter.Tenant, Since: filter.Since, Until: filter.Until, Ops: filter.Ops}
	filter.Ops = true
	query := audit.Query{Filter: filter, OnUnreadable: warnUnreadable(cmd)}
	run := func(entries iter.Seq2[audit.Entry, error]) (err error) {
		shown := newReplayProgress(cmd)
		defer shown.clear()
		report, err = replay.Run(cmd.Context(), entries, replay.Options{ConfigFile: f.config, Filtered: filtered, Progress: shown.update})
		return err
	}
	if len(files) == 0 {
		err = f.server.asAuditor(func(js jetstream.JetStream) error {
			return run(audit.Read(cmd.Context(), js, query))
		})
		return report, err
	}
	file := os.Stdin
	if files[0] != "-" {
		if file, err = os.Open(files[0]); err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	err = run(func(yield func(audit.Entry, error) bool) {
		for entry, err := range audit.ReadExport(file, query) {
			if err != nil {
				err = fmt.Errorf("%s: %w", files[0], err)
			}
			if !yield(entry, err) {
				return
			}
		}
	})
	return report, err
}

func (f *replayFlags) gate(r *replay.Report) error {
	judged := r.Records - r.NotJudged
	switch {
	case f.maxChanged.text != "" && judged == 0 && r.Records > 0:
		return errors.New("no record could be judged, so --max-changed cannot be met")
	case f.maxChanged.isPassed(r.Changed, judged):
		return fmt.Errorf("%d of %d judged records would change, which is over --max-changed %s", r.Changed, judged, f.maxChanged.text)
	case f.maxNotJudged.isPassed(r.NotJudged, r.Records):
		return fmt.Errorf("%d of %d records could not be judged, which is over --max-not-judged %s", r.NotJudged, r.Records, f.maxNotJudged.text)
	}
	return nil
}

// share is a flag for a limit on a part of a whole.
type share struct {
	text     string
	fraction float64
}

func (*share) Type() string     { return "share" }
func (s *share) String() string { return s.text }

func (s *share) Set(text string) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if isPercent {
		// Moving the point in the text rounds once, so that a share exactly at the limit passes.
		number = strings.TrimSpace(number) + "e-2"
	}
	fraction, err := strconv.ParseFloat(number, 64)
	// A bare 1 could mean 1% or all.
	if inRange := fraction >= 0 && (fraction < 1 || (fraction == 1 && isPercent)); err != nil || !inRange {
		return errors.New("give a percentage such as 2%, or a fraction below 1 such as 0.02")
	}
	s.text, s.fraction = text, fraction
	return nil
}

func (s *share) isPassed(part, whole int) bool {
	return s.text != "" && part > 0 && float64(part)/float64(whole) > s.fraction
}

// replayProgress rewrites one line on a terminal, and adds a line now and then to a log.
type replayProgress struct {
	cmd        *cobra.Command
	onTerminal bool
	shownAt    time.Time
}

func newReplayProgress(cmd *cobra.Command) *replayProgress {
	return &replayProgress{cmd: cmd, onTerminal: isTerminal(os.Stderr), shownAt: time.Now()}
}

func (p *replayProgress) update(records int, reached time.Time) {
	every, end := 2*time.Second, "\n"
	if p.onTerminal {
		every, end = 100*time.Millisecond, "\r"
	}
	if time.Since(p.shownAt) >= every {
		p.shownAt = time.Now()
		p.cmd.PrintErrf("Replayed %d records, up to %s%s", records, reached.UTC().Format(time.RFC3339), end)
	}
}

func (p *replayProgress) clear() {
	if p.onTerminal {
		p.cmd.PrintErr("\x1b[K")
	}
}
