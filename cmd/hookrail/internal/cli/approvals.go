package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/state"
)

// listedPreview is how many characters of a preview fit a table.
const listedPreview = 100

// approvalFlags reach the approvals on NATS, or through a gateway with an operator's token.
type approvalFlags struct {
	stateFlags
	through cmdline.WorkersFlags
}

func (f *approvalFlags) run(do func(*cobra.Command, approvalStore, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if f.through.Gateway != "" {
			store, err := approvalsThrough(&f.through)
			if err != nil {
				return usageErrorf("%w", err)
			}
			return do(cmd, store, args)
		}
		// Over NATS nobody would check the token, or keep to its limits.
		if cmd.Flags().Changed("token") || f.through.TokenFile != "" {
			return usageErrorf("a token needs --gateway")
		}
		f.server.Connection = f.through.Connection
		return f.stateFlags.run(func(cmd *cobra.Command, store *state.Store, args []string) error { return do(cmd, store, args) })(cmd, args)
	}
}

func newApprovalsCommand() *cobra.Command {
	var f approvalFlags
	var tenant, find, edited string
	var all bool
	list := &cobra.Command{
		Use: "list", Short: "List the calls that wait for a person", Args: cobra.NoArgs,
		RunE: f.run(func(cmd *cobra.Command, store approvalStore, _ []string) error {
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

	onOne := func(use, short string, do func(ctx context.Context, store approvalStore, id string) (state.Review, error)) *cobra.Command {
		return &cobra.Command{
			Use: use + " ID", Short: short, Args: cobra.ExactArgs(1),
			RunE: f.run(func(cmd *cobra.Command, store approvalStore, args []string) error {
				review, err := do(cmd.Context(), store, args[0])
				if err != nil {
					return err
				}
				if f.asJSON {
					return printJSON(cmd.OutOrStdout(), review)
				}
				return printApproval(cmd, &review)
			}),
		}
	}
	show := onOne("show", "Show one call with its whole preview", func(ctx context.Context, store approvalStore, id string) (state.Review, error) {
		return store.Review(ctx, id, state.Operator{})
	})
	var approve *cobra.Command
	approve = onOne("approve", "Let a paused call go on", func(ctx context.Context, store approvalStore, id string) (review state.Review, err error) {
		var args bus.JSON
		// An empty --args, as from an unset variable, must not approve the call as it is.
		if approve.Flags().Changed("args") || edited != "" {
			if args = bus.JSON(edited); bus.CheckJSON(args) != nil || !rawjson.IsObject(args) {
				return review, usageErrorf("--args must be a JSON object")
			}
		}
		review.Approval, err = store.ApproveEdited(ctx, id, args, f.operator())
		return review, err
	})
	decline := onOne("decline", "Deny a paused call; the agent is told the reason", func(ctx context.Context, store approvalStore, id string) (review state.Review, err error) {
		review.Approval, err = store.Decline(ctx, id, f.operator())
		return review, err
	})
	f.registerOperator(approve.Flags())
	f.registerOperator(decline.Flags())
	approve.Flags().StringVar(&edited, "args", "", "approve with these arguments: the whole preview, edited, as `JSON`")
	cmdline.WithoutVariable(approve.Flags(), "args")

	cmd := &cobra.Command{Use: "approvals", Short: "List, approve or decline paused calls", Args: cobra.NoArgs, RunE: list.RunE}
	flags := cmd.PersistentFlags()
	f.through.Register(flags)
	flags.Lookup("token").Usage = "an operator's `TOKEN` for --gateway, which stands in for --by; best given as HOOKRAIL_TOKEN or with --token-file"
	f.key.register(flags)
	registerJSONFlag(flags, &f.asJSON)
	cmd.Flags().AddFlagSet(list.Flags())
	cmd.AddCommand(list, show, approve, decline)
	return cmd
}

func printApprovals(cmd *cobra.Command, approvals []state.Review) error {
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

func printApproval(cmd *cobra.Command, a *state.Review) error {
	rows := newTable(cmd.OutOrStdout(), "ID", a.ID)
	for _, row := range [...][2]string{
		{"Status", string(a.Status)}, {"By", a.By}, {"Reason", a.Reason}, {"Tenant", a.Tenant}, {"Agent", a.Agent}, {"User", a.User},
		{"Run", a.Run}, {"Hook", a.Hook}, {"Message", a.Message}, {"Expires", a.Expires.Format(time.RFC3339)}, {"Call", a.Name}, {"Preview", a.Preview},
		{"Edited to", a.EditedPreview}, {"Approvers", strings.Join(a.Approvers, ", ")}, {"Note", a.Forbidden}, {"Not shown", a.ShownError},
	} {
		if row[1] != "" {
			rows.row(row[0], row[1])
		}
	}
	for _, shown := range a.Shown {
		if shown.Truncated {
			shown.Value += "… (cut short)"
		}
		rows.row(shown.Path, shown.Value)
	}
	if a.Truncated {
		rows.row("Warning", "The call is longer than its preview, and an approval covers all of it.")
	}
	return rows.flush()
}
