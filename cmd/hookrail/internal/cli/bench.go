package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/bench"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

const (
	maxBenchInFlight   = 65536
	maxBenchEventBytes = 256 << 20
)

type benchFlags struct {
	server  natsFlags
	agent   cmdline.AgentFlags
	options bench.Options
	events  string
	asJSON  bool
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a deployment",
		Long: "Measure a deployment through the Go client. The calls are real: they are recorded, and charged to budgets.\n" +
			"With --rate, a call's latency runs from when it was due, so it includes any wait to send.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.server.register(flags)
	f.agent.Register(flags, "bench")
	flags.IntVar(&f.options.InFlight, "in-flight", 64, "how many calls may be out at once")
	flags.Float64Var(&f.options.Rate, "rate", 0, "calls a second (default: as fast as they are answered)")
	flags.DurationVar(&f.options.Duration, "duration", 10*time.Second, "how long to run")
	flags.Int64Var(&f.options.Calls, "calls", 0, "stop after this many calls")
	flags.StringVar(&f.events, "events", "", "JSON Lines `FILE` of CloudEvents or their data, sent in turn with new ids (default: a 1 KiB tool call)")
	registerJSONFlag(flags, &f.asJSON)
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command) error {
	o := f.options
	if o.InFlight < 1 || o.InFlight > maxBenchInFlight || !(o.Rate >= 0) || o.Duration <= 0 || o.Calls < 0 {
		return usageErrorf("--in-flight must be from 1 to %d, and --rate, --duration and --calls above 0", maxBenchInFlight)
	}
	run, err := f.agent.Run()
	if err != nil {
		return err
	}
	if o.Event, err = benchEvents(f.events); err != nil {
		return err
	}
	client, err := f.agent.Client(f.server.Connection, agentclient.Options{})
	if err != nil {
		return withServerHint(err)
	}
	ctx := agentclient.WithRun(cmd.Context(), run)
	defer func() { _ = client.Close(ctx) }()
	o.Progress = func(r bench.Report) {
		cmd.PrintErrf("%4.0fs  %d calls  %.0f a second  p99 %.2f ms\n", r.Seconds, r.Calls, r.PerSecond, r.Latency.P99)
	}
	report := bench.Run(ctx, client, o)
	if f.asJSON {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		printBench(cmd, &report)
	}
	if err == nil && report.Decided == 0 {
		err = errors.New("no call was decided; `hookrail send` shows why")
	}
	return err
}

func printBench(cmd *cobra.Command, r *bench.Report) {
	cmd.Printf("decided   %d of %d calls in %.1f s: %.0f a second\n", r.Decided, r.Calls, r.Seconds, r.PerSecond)
	l := r.Latency
	cmd.Printf("latency   p50 %.2f  p90 %.2f  p99 %.2f  p99.9 %.2f  max %.2f ms\n", l.P50, l.P90, l.P99, l.P999, l.Max)
	cmd.Printf("verdicts  %s\n", counts(r.Verdicts))
	if len(r.Codes) > 0 {
		cmd.Printf("denials   %s\n", counts(r.Codes))
	}
	if r.NotSent > 0 {
		cmd.Printf("not sent  %d calls were due and still waiting at the end\n", r.NotSent)
	}
}

func counts[K ~string](byName map[K]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s %d", printable(string(name)), byName[name]))
	}
	return strings.Join(parts, "  ")
}

func benchEvents(path string) (func(n int64) *bus.Event, error) {
	if path == "" {
		note := strings.Repeat("The customer asks where the parcel is and when it will come. ", 11)
		return func(n int64) *bus.Event {
			args := fmt.Appendf(nil, `{"order":%d,"status":"open","tags":["delivery","late"],"note":%q}`, n, note)
			return &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "lookup_order", Args: args}}}
		}, nil
	}
	events, err := readEventLines(path)
	return func(n int64) *bus.Event {
		event := *events[n%int64(len(events))]
		if event.CallID == "" && !event.Point.IsAfter() {
			event.CallID = nuid.Next()
		}
		return &event
	}, err
}

func readEventLines(path string) (events []*bus.Event, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	limited := &io.LimitedReader{R: file, N: maxBenchEventBytes + 1}
	lines := bufio.NewScanner(decodeText(limited))
	lines.Buffer(nil, bus.MaxEventBytes)
	for number := 1; lines.Scan() && limited.N > 0; number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		event, err := parseEvent(bytes.Clone(line), "")
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w; each line must be one event", path, number, err)
		}
		event.ID, event.Expires = "", time.Time{}
		events = append(events, event)
	}
	switch {
	case lines.Err() != nil:
		return nil, fmt.Errorf("%s: %w", path, lines.Err())
	case limited.N == 0:
		return nil, fmt.Errorf("%s is over the limit of 256 MiB", path)
	case len(events) == 0:
		return nil, fmt.Errorf("%s holds no event", path)
	}
	return events, nil
}
