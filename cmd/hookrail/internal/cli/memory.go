package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/processors/state"
)

func newMemoryCommand() *cobra.Command {
	var f stateFlags
	var tenant, key string
	var empty bool
	cmd := &cobra.Command{
		Use: "memory --tenant NAME --key KEY", Short: "List or clear what remember hooks hold under one key", Args: cobra.NoArgs,
		RunE: f.run(func(cmd *cobra.Command, store *state.Store, _ []string) error {
			if empty {
				if err := store.ClearMemory(cmd.Context(), tenant, key, f.operator()); err != nil {
					return err
				}
			}
			remembered, err := store.Memory(cmd.Context(), tenant, key)
			switch {
			case err != nil:
				return err
			case f.asJSON:
				return printJSON(cmd.OutOrStdout(), remembered)
			case len(remembered) == 0:
				cmd.Println("Nothing is remembered under this key.")
				return nil
			}
			rows := newTable(cmd.OutOrStdout(), "HOOK", "VALUES", "UNTIL")
			for _, r := range remembered {
				rows.row(r.Hook, strconv.FormatInt(r.Count, 10), r.Until.Format(time.RFC3339))
			}
			return rows.flush()
		}),
	}
	flags := cmd.Flags()
	f.register(flags)
	f.registerOperator(flags)
	flags.StringVar(&tenant, "tenant", "", "the tenant's `NAME`")
	flags.StringVar(&key, "key", "", "the `KEY` that the hooks' per gives: by default, a run's id")
	flags.BoolVar(&empty, "clear", false, "forget all of it first")
	return cmd
}
