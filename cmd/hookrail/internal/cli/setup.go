package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
)

const maxReplicas = 5

type setupFlags struct {
	server natsFlags

	replicas              int
	maxAge, maxBytes      string
	streamMaxBytes        []string
	wait                  time.Duration
	force, dryRun, asJSON bool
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
	flags.StringVar(&f.maxAge, "max-age", "", "remove audit records after this `AGE`, such as 36h, 90d or 7y; none keeps them all")
	flags.StringVar(&f.maxBytes, "max-bytes", "", "refuse audit records past this `SIZE`, such as 50GiB; none for no limit")
	flags.StringSliceVar(&f.streamMaxBytes, "stream-max-bytes", nil, "the `[STREAM=]SIZE` of one stream, such as vault=5GiB, or of each but the audit stream; may be repeated")
	flags.BoolVar(&f.force, "force", false, "make a change even if it erases records or leaves the stream full")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would change, and change nothing")
	flags.DurationVar(&f.wait, "wait", time.Minute, "how long to wait for a cluster that is still forming")
	registerJSONFlag(flags, &f.asJSON)
	return cmd
}

func (f *setupFlags) settings(replicasGiven bool) (settings provision.Settings, err error) {
	if replicasGiven {
		if f.replicas < 1 || f.replicas > maxReplicas {
			return settings, usageErrorf("--replicas must be from 1 to %d", maxReplicas)
		}
		settings.Replicas = &f.replicas
	}
	if strings.EqualFold(f.maxAge, "none") {
		settings.MaxAge = new(time.Duration)
	} else if f.maxAge != "" {
		age, err := model.ParseDuration(f.maxAge)
		if err != nil || time.Duration(age) < time.Second {
			return settings, usageErrorf("--max-age must be none, or a second or more, such as 36h, 90d or 7y")
		}
		settings.MaxAge = new(time.Duration(age))
	}
	settings.MaxBytes, err = f.sizes()
	return settings, err
}

func (f *setupFlags) sizes() (sizes map[string]int64, err error) {
	sizes = map[string]int64{}
	for _, text := range f.streamMaxBytes {
		name, sizeText, named := strings.Cut(text, "=")
		if !named {
			sizeText = text
		}
		size, err := parseSize("--stream-max-bytes", sizeText)
		if err != nil {
			return nil, err
		}
		found := !named
		for _, stream := range provision.Names() {
			// A size for one stream stands, wherever the size for all is given.
			if _, set := sizes[stream]; !named && !set && stream != bus.AuditStream {
				sizes[stream] = size
			} else if named && strings.HasSuffix("_"+stream, "_"+strings.ToUpper(name)) {
				sizes[stream], found = size, true
			}
		}
		if !found {
			return nil, usageErrorf("--stream-max-bytes must name one of %s, or its last word", strings.Join(provision.Names(), ", "))
		}
	}
	if f.maxBytes != "" {
		sizes[bus.AuditStream], err = parseSize("--max-bytes", f.maxBytes)
	}
	return sizes, err
}

// parseSize returns zero for none.
func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// A bare number is more likely a forgotten unit than a stream of a few bytes.
	if !strings.EqualFold(text, "none") && (err != nil || size < 1<<10 || size > math.MaxInt64) {
		return 0, usageErrorf("%s must be none, or 1KiB or more, such as 50GiB", flag)
	}
	return int64(size), nil
}

func (f *setupFlags) run(cmd *cobra.Command) error {
	settings, err := f.settings(cmd.Flags().Changed("replicas"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.wait)
	defer cancel()
	// The server answers a forbidden request with silence, which is not worth waiting out.
	conn, err := f.server.connect(roleSetup, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			cancel()
		}
	}))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := bus.JetStream(conn)
	if err != nil {
		return err
	}
	done, err := f.provision(ctx, js, settings)
	if forbidden := conn.LastError(); err != nil && errors.Is(forbidden, nats.ErrPermissionViolation) {
		err = fmt.Errorf("this NATS user may not set streams up: %w", forbidden)
	}
	if len(done) == 0 {
		return err
	}
	return errors.Join(f.print(cmd, done), err)
}

// provision returns the steps that were taken, with an error too.
func (f *setupFlags) provision(ctx context.Context, js jetstream.JetStream, settings provision.Settings) ([]provision.Step, error) {
	steps, err := provision.Plan(ctx, js, settings)
	if err != nil || f.dryRun {
		return steps, err
	}
	for i := range steps {
		if steps[i].Harm != "" && !f.force {
			return nil, fmt.Errorf("nothing was changed: this would %s.\nAdd --force if that is meant; `hookrail audit export` saves records", steps[i].Harm)
		}
	}
	return provision.Apply(ctx, js, steps)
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
