package cli

import (
	"errors"
	"os/user"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/processors/state"
)

// stateFlags are shared by the commands that operate the fleet's state.
type stateFlags struct {
	server natsFlags
	by     state.Operator
	asJSON bool
}

func (f *stateFlags) register(flags *pflag.FlagSet) {
	f.server.register(flags)
	registerJSONFlag(flags, &f.asJSON)
}

func (f *stateFlags) registerOperator(flags *pflag.FlagSet) {
	flags.StringVar(&f.by.Name, "by", "", "your `NAME`, for the audit stream (default: your login)")
	flags.StringVar(&f.by.Reason, "reason", "", "why, as `TEXT` for the audit stream")
}

func (f *stateFlags) operator() state.Operator {
	by := f.by
	if by.Name == "" {
		if login, err := user.Current(); err == nil {
			by.Name = login.Username
		}
	}
	return by
}

// run makes a command's RunE of a function that needs the store.
func (f *stateFlags) run(do func(cmd *cobra.Command, store *state.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		conn, err := f.server.connect(roleOperator)
		if err != nil {
			return err
		}
		defer conn.Close()
		store, err := state.New(conn)
		if err != nil {
			return err
		}
		if err = do(cmd, store, args); errors.Is(err, state.ErrInvalid) {
			return usageErrorf("%w", err)
		}
		return err
	}
}
