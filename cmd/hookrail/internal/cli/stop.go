package cli

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/processors/state"
)

func newStopCommand() *cobra.Command {
	return newScopeCommand("stop", "Deny every call of a tenant, an agent or a run", (*state.Store).Stop)
}

func newResumeCommand() *cobra.Command {
	return newScopeCommand("resume", "Lift a stop", (*state.Store).Resume)
}

// newScopeCommand ends with the stops in force, as a wider one may still cover what was resumed.
func newScopeCommand(verb, short string, apply func(*state.Store, context.Context, state.Scope, state.Operator) error) *cobra.Command {
	var f stateFlags
	var scope state.Scope
	var list bool
	cmd := &cobra.Command{
		Use: verb + " --tenant NAME [--agent NAME] [--run ID]", Short: short, Args: cobra.NoArgs,
		Long: short + ". It then lists the stops in force.",
		RunE: f.run(func(cmd *cobra.Command, store *state.Store, _ []string) error {
			for _, name := range []string{"agent", "run"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return usageErrorf("--%s is empty; leave it out to mean all", name)
				}
			}
			if !list && scope.Tenant == "" {
				return usageErrorf("give --tenant, also with --agent or --run; or --list to see the stops in force")
			}
			if !list {
				if err := apply(store, cmd.Context(), scope, f.operator()); err != nil {
					return err
				}
			}
			if verb == "stop" && !list {
				warnIfUnknown(cmd, store, scope)
			}
			stops, err := store.Stops(cmd.Context())
			if err != nil {
				return err
			}
			return printStops(cmd, stops, f.asJSON)
		}),
	}
	flags := cmd.Flags()
	f.register(flags)
	f.registerOperator(flags)
	flags.StringVar(&scope.Tenant, "tenant", "", "the tenant's `NAME`")
	flags.StringVar(&scope.Agent, "agent", "", "only this agent's `NAME`")
	flags.StringVar(&scope.Run, "run", "", "only the run with this `ID`")
	flags.BoolVar(&list, "list", false, "only list the stops in force")
	return cmd
}

// warnIfUnknown comes after the stop, which must not wait for it.
func warnIfUnknown(cmd *cobra.Command, store *state.Store, scope state.Scope) {
	senders, err := store.Senders(cmd.Context(), scope.Tenant)
	if err == nil && !slices.ContainsFunc(senders, func(s state.Scope) bool { return scope.Agent == "" || scope.Agent == s.Agent }) {
		cmd.PrintErrf("The stop is in force, but the audit stream has no call from %s. Check the spelling.\n", path.Join(scope.Tenant, scope.Agent))
	}
}

func printStops(cmd *cobra.Command, stops []state.Stop, asJSON bool) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), stops)
	}
	if len(stops) == 0 {
		cmd.Println("Nothing is stopped.")
		return nil
	}
	rows := newTable(cmd.OutOrStdout(), "STOPPED TENANT", "AGENT", "RUN", "SINCE", "BY", "REASON")
	for _, stop := range stops {
		rows.row(stop.Tenant, stop.Agent, stop.Run, stop.Since.Format(time.RFC3339), stop.By, stop.Reason)
	}
	return rows.flush()
}
