package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
)

const maxReplicas = 5

type setupFlags struct {
	server natsFlags

	retention retentionFlags

	replicas       int
	wait           time.Duration
	dryRun, asJSON bool
}

type setupReport struct {
	DryRun  bool             `json:"dry_run"`
	Streams []provision.Step `json:"streams"`
}

func newSetupCommand() *cobra.Command {
	var f setupFlags
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Create or update the streams and buckets",
		Long: "Create or update the streams and buckets, so that no running service needs the right to.\n" +
			"A setting that is not given stays as it is. A full audit stream refuses new records, and drops no old one.",
		Example: "  hookrail setup --replicas 3 --max-age 90d --max-bytes 50GiB",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.server.register(flags)
	flags.IntVar(&f.replicas, "replicas", 0, "keep each stream on `N` servers (a new stream: 1)")
	f.retention.register(flags)
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would change, and change nothing")
	flags.DurationVar(&f.wait, "wait", time.Minute, "how long to wait for a cluster that is still forming")
	registerJSONFlag(flags, &f.asJSON)
	return cmd
}

func (f *setupFlags) run(cmd *cobra.Command) error {
	settings, err := f.retention.settings()
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("replicas") {
		if f.replicas < 1 || f.replicas > maxReplicas {
			return usageErrorf("--replicas must be from 1 to %d", maxReplicas)
		}
		settings.Replicas = &f.replicas
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.wait)
	defer cancel()
	run := provision.Run
	if f.dryRun {
		run = provision.Plan
	}
	var done []provision.Step
	err = f.server.untilForbidden(ctx, roleSetup, "set streams up", func(ctx context.Context, js jetstream.JetStream) (err error) {
		done, err = run(ctx, js, settings)
		return err
	})
	if len(done) == 0 {
		return err
	}
	return errors.Join(f.print(cmd, done), err)
}

func (f *setupFlags) print(cmd *cobra.Command, steps []provision.Step) error {
	if f.asJSON {
		return printJSON(cmd.OutOrStdout(), setupReport{f.dryRun, steps})
	}
	results := map[provision.Action]string{provision.Create: "created", provision.Update: "updated", provision.Keep: "unchanged"}
	if f.dryRun {
		results[provision.Create], results[provision.Update] = "would create", "would update"
	}
	rows := newTable(cmd.OutOrStdout(), "STREAM", "RESULT", "SETTINGS")
	for i := range steps {
		var parts []string
		for _, change := range steps[i].Changes {
			if change.From != "" {
				change.To = change.From + " -> " + change.To
			}
			parts = append(parts, change.Setting+" "+change.To)
		}
		if steps[i].Harm != "" {
			parts = append(parts, "which is to "+steps[i].Harm)
		}
		rows.row(steps[i].Stream, results[steps[i].Action], strings.Join(parts, ", "))
	}
	return rows.flush()
}
