package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/state"
)

func newBudgetsCommand() *cobra.Command {
	var f stateFlags
	var change state.Adjustment
	list := &cobra.Command{
		Use: "list", Short: "List each key's use in its current window", Args: cobra.NoArgs,
		RunE: f.run(func(cmd *cobra.Command, store *state.Store, _ []string) error {
			query := state.BudgetQuery{Tenants: strings.Fields(change.Tenant), Hook: change.Hook, Key: change.Key, Range: f.listRange()}
			page, err := store.ListBudgets(cmd.Context(), query)
			if err != nil {
				return err
			}
			defer printRest(cmd, page, query.Range)
			return printBalances(cmd, page.Items, f.asJSON)
		}),
	}
	f.registerRange(list.Flags())
	cmd := &cobra.Command{Use: "budgets", Short: "List budgets' use, set one key's limit, or top it up", Args: cobra.NoArgs, RunE: list.RunE}
	cmd.Flags().AddFlagSet(list.Flags())
	flags := cmd.PersistentFlags()
	f.register(flags)
	flags.StringVar(&change.Tenant, "tenant", "", "the tenant's `NAME`")
	flags.StringVar(&change.Hook, "hook", "", "the budget's `NAME` in the configuration")
	flags.StringVar(&change.Key, "key", "", "the `VALUE` of the budget's per key; none for a budget of the whole tenant")

	changing := func(use, short string, kind state.AdjustmentKind, argument *string) *cobra.Command {
		sub := &cobra.Command{
			Use: use + " --tenant NAME --hook NAME [--key VALUE]", Short: short, Args: cobra.ExactArgs(1),
			RunE: f.run(func(cmd *cobra.Command, store *state.Store, args []string) error {
				if change.Tenant == "" || change.Hook == "" {
					return usageErrorf("give --tenant and --hook, as `hookrail budgets` lists them")
				}
				change.Kind, *argument = kind, args[0]
				balance, err := store.Adjust(cmd.Context(), change, f.operator())
				if err != nil {
					return err
				}
				return printBalances(cmd, []state.Account{balance}, f.asJSON)
			}),
		}
		f.registerOperator(sub.Flags())
		sub.Flags().StringVar(&change.ID, "id", "", "the key's `ID` as a list gives it, in place of --key")
		cmdline.WithoutVariable(sub.Flags(), "id")
		sub.Flags().StringVar(&change.IdempotencyKey, "idempotency-key", "", "any unique `TEXT`; the same command with it changes nothing a second time")
		return sub
	}
	cmd.AddCommand(
		list,
		changing("set AMOUNT", `Give one key a limit of its own; the amount "default" takes that back`, state.SetLimit, &change.Amount),
		changing("top-up AMOUNT", "Raise one key's limit until its window closes, or for good if it has none", state.TopUp, &change.Amount),
		changing("take-back TOP-UP", "Undo one top-up, by the id that `budgets --json` gives it", state.TakeBack, &change.TopUpID),
	)
	return cmd
}

// shownBalance has a scrubbed key, and amounts in the budget's unit, with all their digits.
type shownBalance struct {
	state.BudgetKey
	ID       string       `json:"id"`
	Replaced bool         `json:"replaced,omitzero"`
	Shadow   bool         `json:"shadow,omitzero"`
	Unit     state.Unit   `json:"unit"`
	Window   string       `json:"window"`
	Limit    bus.JSON     `json:"limit"`
	OwnLimit bool         `json:"own_limit"`
	Credit   bus.JSON     `json:"credit"`
	Used     bus.JSON     `json:"used"`
	Reserved bus.JSON     `json:"reserved"`
	Left     bus.JSON     `json:"left"`
	Reopens  time.Time    `json:"reopens,omitzero"`
	TopUps   []shownTopUp `json:"top_ups,omitempty"`
}

type shownTopUp struct {
	state.Credit
	Amount bus.JSON `json:"amount"`
}

func printBalances(cmd *cobra.Command, balances []state.Account, asJSON bool) error {
	shown := make([]shownBalance, len(balances))
	for i, b := range balances {
		amount := func(n int64) bus.JSON { return bus.JSON(b.Unit.Format(n)) }
		shown[i] = shownBalance{
			state.BudgetKey{Tenant: b.Tenant, Hook: b.Hook, Key: b.ShownKey()}, b.ID, b.Replaced, b.Shadow, b.Unit, b.Window,
			amount(b.Limit), b.OwnLimit, amount(b.Credit), amount(b.Used), amount(b.Reserved), amount(b.Left()), b.Reopens, nil,
		}
		for _, credit := range b.TopUps {
			shown[i].TopUps = append(shown[i].TopUps, shownTopUp{credit, amount(credit.Amount)})
		}
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), shown)
	}
	if len(shown) == 0 {
		cmd.Println("No budget has been used.")
		return nil
	}
	rows := newTable(cmd.OutOrStdout(), "TENANT", "HOOK", "KEY", "UNIT", "USED", "RESERVED", "LIMIT", "LEFT", "REOPENS")
	for i := range shown {
		b, reopens := &shown[i], ""
		if b.Shadow {
			b.Hook += " (shadow)"
		}
		if b.Replaced {
			b.Hook += " (replaced)"
		}
		if b.Key != balances[i].Key {
			b.Key += " (id " + b.ID + ")"
		}
		if !b.Reopens.IsZero() {
			reopens = b.Reopens.Format(time.RFC3339)
		}
		rows.row(b.Tenant, b.Hook, b.Key, string(b.Unit), string(b.Used), string(b.Reserved), string(b.Limit), string(b.Left), reopens)
	}
	return rows.flush()
}
