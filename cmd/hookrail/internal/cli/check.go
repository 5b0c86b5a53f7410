package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
)

func newCheckCommand() *cobra.Command {
	var path, sender string
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a configuration and show its chain and observers",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if path = cmp.Or(strings.Join(args, ""), path); path == "" {
				return usageErrorf("name the configuration file to check")
			}
			tenant, agent, _ := strings.Cut(sender, "/")
			if err := cmp.Or(bus.CheckName(tenant), bus.CheckName(agent)); sender != "" && err != nil {
				return usageErrorf("--for takes TENANT/AGENT: %v", err)
			}
			loaded, err := config.Load(path, config.Options{})
			if err != nil {
				return err
			}
			if sender != "" {
				loaded.Hooks, loaded.Observers = keepFor(loaded.Hooks, tenant, agent), keepFor(loaded.Observers, tenant, agent)
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), loaded)
			} else {
				err = printChain(cmd, loaded)
			}
			if err == nil && strict && len(loaded.Warnings) > 0 {
				return errors.New("there are warnings, and --strict allows none")
			}
			if err == nil && !asJSON {
				cmd.Printf("ok: version %s\n", loaded.Version)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", "", "the same as `FILE`")
	cmd.Flags().StringVar(&sender, "for", "", "show only the chain that `TENANT/AGENT` gets")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on a warning")
	registerJSONFlag(cmd.Flags(), &asJSON)
	return cmd
}

func keepFor(hooks []processors.HookInfo, tenant, agent string) []processors.HookInfo {
	return slices.DeleteFunc(hooks, func(hook processors.HookInfo) bool {
		senders := processors.Selector{Tenants: hook.Tenants, Agents: hook.Agents}
		return senders.Excludes(tenant, agent, "", "") != ""
	})
}

func printChain(cmd *cobra.Command, loaded *config.Config) error {
	hooks := newTable(cmd.OutOrStdout(), "HOOK", "TYPE", "POINTS", "ONLY FOR", "MODE")
	for _, hook := range loaded.Hooks {
		mode := "enforce"
		if hook.Shadow {
			mode = "shadow"
		}
		hooks.row(hook.Name, hook.Type, pointsOf(&hook), narrowing(&hook), mode)
	}
	if err := hooks.flush(); err != nil {
		return err
	}
	if len(loaded.Observers) > 0 {
		cmd.Println()
		observers := newTable(cmd.OutOrStdout(), "OBSERVER", "TYPE", "POINTS", "ONLY FOR")
		for _, observer := range loaded.Observers {
			observers.row(observer.Name, observer.Type, pointsOf(&observer), narrowing(&observer))
		}
		if err := observers.flush(); err != nil {
			return err
		}
	}
	for _, hook := range loaded.Hooks {
		if hook.Stream == bus.StreamHeld {
			cmd.Printf("note: hook %s needs a model's whole reply, so the streams that it covers are held\n", printable(hook.Name))
		}
	}
	for _, warning := range loaded.Warnings {
		cmd.PrintErrln("warning:", printable(warning))
	}
	return nil
}

func pointsOf(hook *processors.HookInfo) string {
	return cmp.Or(strings.Trim(fmt.Sprint(hook.Points), "[]"), "all")
}

func narrowing(hook *processors.HookInfo) string {
	var parts []string
	add := func(kind string, globs []string) {
		if len(globs) > 0 {
			parts = append(parts, kind+" "+strings.Join(globs, ", "))
		}
	}
	add("tenants", hook.Tenants)
	add("agents", hook.Agents)
	add("tools", hook.Tools)
	add("models", hook.Models)
	if hook.Conditional {
		parts = append(parts, "when …")
	}
	return strings.Join(parts, "; ")
}
