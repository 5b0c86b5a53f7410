package cli

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/processors/worker"
)

// workerFlags are shared by worker and serve.
type workerFlags struct {
	serviceFlags
	options      worker.Options
	stateKeyFile string
}

func (f *workerFlags) registerWorker(flags *pflag.FlagSet) {
	registerConfigFlag(flags, &f.options.ConfigFile)
	flags.IntVar(&f.options.Concurrency, "concurrency", 256, "how many events are decided at once")
	flags.IntVar(&f.options.Queue, "queue", 0, "how many of one tenant's events may wait (default 8 times the concurrency)")
	flags.StringVar(&f.options.StateKey, "state-key", "", "the `KEY` that encrypts the journal and tokenized values; best given as HOOKRAIL_STATE_KEY")
	flags.StringVar(&f.stateKeyFile, "state-key-file", "", "a `FILE` that holds that key, followed by any older ones")
	flags.BoolVar(&f.options.OwnInboxes, "own-inboxes", false, "answer an agent only at _INBOX.<tenant>.<agent>.>, or through the gateway")
	f.registerDrain(flags)
}

func (f *workerFlags) workerOptions() (options worker.Options, err error) {
	options = f.options
	switch {
	case options.Concurrency < 1 || options.Queue < 0:
		err = usageErrorf("--concurrency and --queue must be above 0")
	case options.StateKey != "" && f.stateKeyFile != "":
		err = usageErrorf("give --state-key or --state-key-file, not both")
	case f.stateKeyFile != "":
		options.StateKey, err = service.ReadStateKey(f.stateKeyFile)
	}
	return options, err
}

func newWorkerCommand() *cobra.Command {
	var f workerFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run one more worker",
		Long:  "Run one more worker. Workers on one NATS share the calls. SIGTERM drains it without failing a call.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tuneCollector()
			return f.run(cmd, func(ctx context.Context, config service.Config) (*service.Service, error) {
				options, err := f.workerOptions()
				if err != nil {
					return nil, err
				}
				return service.Worker(ctx, config, options)
			})
		},
	}
	f.register(cmd, "", probesUsage)
	f.registerWorker(cmd.Flags())
	f.server.register(cmd.Flags())
	return cmd
}

// tuneCollector suits Go's collector to a worker, unless its own variables are set.
func tuneCollector() {
	// The live heap is a few MiB, so by default it would run some fifty times a second.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	// Under a flood of large events it must work harder, not let the process grow.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(320 << 20)
	}
}
