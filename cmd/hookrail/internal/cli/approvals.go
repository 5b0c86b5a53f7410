package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/processors/state"
)

// listedPreview is how many characters of a preview fit a table.
const listedPreview = 100

func newApprovalsCommand() *cobra.Command {
	var f stateFlags
	var tenant, find string
	var all bool
	list := &cobra.Command{
		Use: "list", Short: "List the calls that wait for a person", Args: cobra.NoArgs,
		RunE: f.run(func(cmd *cobra.Command, store *state.Store, _ []string) error {
			query := state.ApprovalQuery{Tenants: strings.Fields(tenant), Pending: !all, Find: find, Range: f.listRange()}
			page, err := store.ListApprovals(cmd.Context(), query)
			if err != nil {
				return err
			}
			defer printRest(cmd, page, query.Range)
			if f.asJSON {
				return printJSON(cmd.OutOrStdout(), page.Items)
			}
			return printApprovals(cmd, page.Items)
		}),
	}
	list.Flags().StringVar(&tenant, "tenant", "", "only this tenant's `NAME`")
	list.Flags().BoolVar(&all, "all", false, "also those that were decided and have not expired")
	list.Flags().StringVar(&find, "find", "", "only those with this `TEXT` in their id, their names or the start of their preview")
	f.registerRange(list.Flags())

	onOne := func(use, short string, do func(*state.Store, context.Context, string, state.Operator) (state.Approval, error)) *cobra.Command {
		return &cobra.Command{
			Use: use + " ID", Short: short, Args: cobra.ExactArgs(1),
			RunE: f.run(func(cmd *cobra.Command, store *state.Store, args []string) error {
				approval, err := do(store, cmd.Context(), args[0], f.operator())
				if err != nil {
					return err
				}
				if f.asJSON {
					return printJSON(cmd.OutOrStdout(), approval)
				}
				return printApproval(cmd, &approval)
			}),
		}
	}
	show := onOne("show", "Show one call with its whole preview", func(store *state.Store, ctx context.Context, id string, _ state.Operator) (state.Approval, error) {
		return store.Approval(ctx, id)
	})
	approve := onOne("approve", "Let a paused call go on", (*state.Store).Approve)
	decline := onOne("decline", "Deny a paused call; the agent is told the reason", (*state.Store).Decline)
	f.registerOperator(approve.Flags())
	f.registerOperator(decline.Flags())

	cmd := &cobra.Command{Use: "approvals", Short: "List, approve or decline paused calls", Args: cobra.NoArgs, RunE: list.RunE}
	f.register(cmd.PersistentFlags())
	cmd.Flags().AddFlagSet(list.Flags())
	cmd.AddCommand(list, show, approve, decline)
	return cmd
}

func printApprovals(cmd *cobra.Command, approvals []state.Approval) error {
	if len(approvals) == 0 {
		cmd.Println("No call is waiting for approval.")
		return nil
	}
	rows, cut := newTable(cmd.OutOrStdout(), "ID", "STATUS", "TENANT", "AGENT", "USER", "HOOK", "CALL", "EXPIRES IN", "PREVIEW"), false
	for i := range approvals {
		a := &approvals[i]
		preview := fmt.Sprintf("%.*s", listedPreview, a.Preview)
		if preview != a.Preview {
			preview, cut = preview+"…", true
		}
		rows.row(a.ID, string(a.Status), a.Tenant, a.Agent, a.User, a.Hook, a.Name, time.Until(a.Expires).Round(time.Second).String(), preview)
	}
	err := rows.flush()
	if cut {
		cmd.Println("\nA preview that ends in … is cut short. Read it with `hookrail approvals show ID`.")
	}
	return err
}

func printApproval(cmd *cobra.Command, a *state.Approval) error {
	rows := newTable(cmd.OutOrStdout(), "ID", a.ID)
	for _, row := range [...][2]string{
		{"Status", string(a.Status)}, {"By", a.By}, {"Reason", a.Reason}, {"Tenant", a.Tenant}, {"Agent", a.Agent}, {"User", a.User},
		{"Run", a.Run}, {"Hook", a.Hook}, {"Message", a.Message}, {"Expires", a.Expires.Format(time.RFC3339)}, {"Call", a.Name}, {"Preview", a.Preview},
	} {
		if row[1] != "" {
			rows.row(row[0], row[1])
		}
	}
	if a.Truncated {
		rows.row("Warning", "The call is longer than its preview, and an approval covers all of it.")
	}
	return rows.flush()
}
