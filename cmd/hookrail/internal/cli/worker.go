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
	options  worker.Options
	stateKey stateKeyFlags
}

func (f *workerFlags) registerWorker(flags *pflag.FlagSet) {
	registerConfigFlag(flags, &f.options.ConfigFile)
	flags.IntVar(&f.options.Concurrency, "concurrency", 256, "how many events are decided at once")
	flags.IntVar(&f.options.Queue, "queue", 0, "how many of one tenant's events may wait (default 8 times the concurrency)")
	f.stateKey.register(flags)
	flags.StringVar(&f.options.PublicURL, "public-url", "", "the `URL` at which people reach the console, for a link in each approval")
	flags.BoolVar(&f.options.OwnInboxes, "own-inboxes", false, "answer an agent only at _INBOX.<tenant>.<agent>.>, or through the gateway")
	f.registerDrain(flags)
}

func (f *workerFlags) workerOptions() (options worker.Options, err error) {
	options = f.options
	if options.Concurrency < 1 || options.Queue < 0 {
		return options, usageErrorf("--concurrency and --queue must be above 0")
	}
	options.StateKey, err = f.stateKey.read()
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
