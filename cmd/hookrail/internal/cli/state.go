package cli

import (
	"errors"
	"os/user"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/processors/state"
)

// stateKeyFlags say where the key of the encrypted state is.
type stateKeyFlags struct{ text, file string }

func (f *stateKeyFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.text, "state-key", "", "the `KEY` that encrypts the journal, tokenized values and what approvers read or edit; best given as HOOKRAIL_STATE_KEY")
	flags.StringVar(&f.file, "state-key-file", "", "a `FILE` that holds that key, followed by any older ones")
}

// read returns "" if no key is given.
func (f *stateKeyFlags) read() (string, error) {
	switch {
	case f.file == "":
		return f.text, nil
	case f.text != "":
		return "", usageErrorf("give --state-key or --state-key-file, not both")
	}
	return service.ReadStateKey(f.file)
}

// stateFlags are shared by the commands that operate the fleet's state.
type stateFlags struct {
	server        natsFlags
	key           stateKeyFlags
	by            state.Operator
	asJSON        bool
	offset, limit int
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

// tableRows is how many rows a table shows unless --limit says otherwise.
const tableRows = 200

// registerRange adds the flags that pick a page of a list.
func (f *stateFlags) registerRange(flags *pflag.FlagSet) {
	flags.IntVar(&f.limit, "limit", 0, "list `N` at most (default: 200, or all with --json)")
	flags.IntVar(&f.offset, "offset", 0, "pass over the first `N`")
}

func (f *stateFlags) listRange() state.Range {
	if f.limit == 0 && !f.asJSON {
		return state.Range{Offset: f.offset, Limit: tableRows}
	}
	return state.Range{Offset: f.offset, Limit: f.limit}
}

// printRest tells on standard error what a page leaves out.
func printRest[T any](cmd *cobra.Command, page state.Page[T], part state.Range) {
	if page.Unreadable > 0 {
		cmd.PrintErrf("%d of the stored rows cannot be read, and are left out.\n", page.Unreadable)
	}
	if page.More {
		cmd.PrintErrf("There are more. For the next page, add --offset %d.\n", part.Offset+part.Limit)
	}
}

// run makes a command's RunE of a function that needs the store.
func (f *stateFlags) run(do func(cmd *cobra.Command, store *state.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		key, err := f.key.read()
		if err != nil {
			return err
		}
		conn, err := f.server.connect(roleOperator)
		if err != nil {
			return err
		}
		defer conn.Close()
		store, err := state.NewWithKey(conn, key)
		if err != nil {
			return err
		}
		if err = do(cmd, store, args); errors.Is(err, state.ErrInvalid) {
			return usageErrorf("%w", err)
		}
		return err
	}
}
