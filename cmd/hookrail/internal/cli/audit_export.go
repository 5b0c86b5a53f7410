package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/processors/audit"
)

func newExportCommand() *cobra.Command {
	var server natsFlags
	var start audit.Start
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write records and checkpoints to a file, or to standard output",
		Long:  "Write records and checkpoints to a new file, or to standard output. `audit verify` and `replay` read it with no server.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			toStdout := len(args) == 0 || args[0] == "-"
			if toStdout && isTerminal(os.Stdout) {
				return usageErrorf("name a file, or redirect the output")
			}
			return server.asAuditor(func(js jetstream.JetStream) error {
				if toStdout {
					_, err := audit.Export(cmd.Context(), js, cmd.OutOrStdout(), start)
					return err
				}
				var count int
				err := writeNewFile(args[0], func(file io.Writer) (err error) {
					count, err = audit.Export(cmd.Context(), js, file, start)
					return err
				})
				if err == nil {
					cmd.Printf("Wrote %d messages to %s.\n", count, printable(args[0]))
				}
				return err
			})
		},
	}
	registerStartFlags(cmd.Flags(), &start)
	cmd.MarkFlagsMutuallyExclusive("after", "since")
	server.register(cmd.Flags())
	return cmd
}

// writeNewFile puts the file in place only when it is whole. Only its owner may read it.
func writeNewFile(path string, write func(io.Writer) error) error {
	if err := refuseExisting(path); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part-*")
	if err != nil {
		return err
	}
	// The name may have been taken during a long write.
	if err = errors.Join(write(file), file.Sync(), file.Close(), refuseExisting(path)); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// refuseExisting spares an earlier export or backup, which may hold records that the stream no longer does.
func refuseExisting(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; redirect standard output to it instead", path)
	}
	return fmt.Errorf("%s already exists; name another file, or remove it first", path)
}

func newKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a key pair for sealing: FILE and FILE.pub",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := audit.GenerateKey(args[0]); err != nil {
				return err
			}
			cmd.Printf("Private key, for --seal-key:               %[1]s\nPublic key, for audit verify --public-key: %[1]s.pub\n", printable(args[0]))
			return nil
		},
	}
}
