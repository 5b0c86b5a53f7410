package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
)

// HookFlags are those of hook, which install passes on.
type HookFlags struct {
	Server        WorkersFlags
	Agent         AgentFlags
	Timeout, Wait time.Duration
}

// Register adds the flags.
func (f *HookFlags) Register(flags *pflag.FlagSet) {
	f.Server.Register(flags)
	f.Agent.Register(flags, "")
	flags.Lookup("agent").Usage += " (default: the host's)"
	flags.DurationVar(&f.Timeout, "timeout", hosts.DefaultTimeout, "how long the hook waits for its event, a connection and a decision")
	flags.DurationVar(&f.Wait, "wait", hosts.DefaultWait, "how much longer a paused call waits for its approval")
}

// Run checks the flags, and returns the run.
func (f *HookFlags) Run() (bus.Run, error) {
	if f.Timeout <= 0 || f.Wait < 0 || max(f.Timeout, f.Wait) > time.Hour {
		return bus.Run{}, UsageErrorf("--timeout must be above 0 and --wait at least 0, and neither over 1h")
	}
	agent := f.Agent
	agent.Agent = cmp.Or(agent.Agent, "host")
	return agent.Run()
}

// NewHookCommand returns the command hook.
func NewHookCommand() *cobra.Command {
	var f HookFlags
	cmd := &cobra.Command{
		Use:   "hook " + strings.Join(hosts.Names(), "|"),
		Short: "Answer a coding agent's hook event",
		Long: "Read a coding agent's hook event on standard input, and answer in that host's own terms. The host runs this\n" +
			"command; `hookrail install` sets that up. Whatever goes wrong, the answer is a denial.",
		Example: `  echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git push"}}' | hookrail hook claude-code`,
		// A bad flag or variable must be answered as a denial, so this command reads them itself.
		DisableFlagParsing: true,
		PersistentPreRun:   func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			invalid := cmp.Or(flags.Parse(args), applyEnvironment(flags))
			if flags.Changed("help") {
				return cmd.Help()
			}
			if flags.NArg() != 1 {
				invalid = cmp.Or(invalid, errors.New("name one host: "+strings.Join(hosts.Names(), ", ")))
			}
			reply := hosts.Answer(cmd.Context(), os.Stdin, f.options(flags.Arg(0), invalid))
			if _, err := fmt.Fprint(cmd.OutOrStdout(), reply.Stdout); err != nil && reply.Stdout != "" {
				return UsageErrorf("the call is denied, as the answer could not be printed: %w", err)
			}
			fmt.Fprint(os.Stderr, PrintableLines(reply.Stderr))
			return &ExitError{Status: reply.Status}
		},
	}
	f.Register(cmd.Flags())
	return cmd
}

func (f *HookFlags) options(host string, invalid error) hosts.Options {
	run, err := f.Run()
	if invalid = cmp.Or(invalid, err); invalid != nil {
		return hosts.Options{Host: host, Timeout: hosts.DefaultTimeout, Invalid: invalid}
	}
	options := hosts.Options{
		Host: host, Tenant: f.Agent.Tenant, Agent: f.Agent.Agent, Run: run,
		Timeout: f.Timeout, Wait: f.Wait,
		Connect: func(options agentclient.Options) (*agentclient.Client, error) {
			client, err := f.Server.Client(run, options)
			if errors.Is(err, nats.ErrNoServers) {
				err = fmt.Errorf("%w. Ask the user to start Hookrail, as with `hookrail serve -c FILE`", err)
			}
			return client, err
		},
	}
	if cache, err := os.UserCacheDir(); err == nil {
		options.PauseDir = filepath.Join(cache, "hookrail", "paused")
	}
	return options
}
