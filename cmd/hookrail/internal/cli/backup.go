package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

func newBackupCommand() *cobra.Command {
	var server natsFlags
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all streams to a new file, while calls go on",
		Long: "Copy all streams to a new file, or with - to standard output, while calls go on.\n" +
			"The file does not hold the state key, the sealing key, passwords, tokens or the configuration.",
		Example: "  hookrail backup hookrail-$(date +%F).zip",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" && isTerminal(os.Stdout) {
				return usageErrorf("name a file, or redirect the output")
			}
			return server.untilForbidden(cmd.Context(), roleBackup, "back streams up", func(ctx context.Context, js jetstream.JetStream) error {
				var manifest *provision.Manifest
				write := func(out io.Writer) (err error) {
					manifest, err = provision.Backup(ctx, js, out)
					return err
				}
				if args[0] == "-" {
					return write(cmd.OutOrStdout())
				}
				if err := writeNewFile(args[0], write); err != nil {
					return err
				}
				return printManifest(cmd, manifest, "Wrote "+args[0]+". It holds no keys: keep the state key and the sealing key too.")
			})
		},
	}
	server.register(cmd.Flags())
	return cmd
}

type restoreFlags struct {
	server   natsFlags
	storage  service.ServeOptions
	replicas int
	dryRun   bool
}

func newRestoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Create all streams from a backup",
		Long: "Create all streams from a backup, on NATS servers that have none of Hookrail's. No stream is ever replaced.\n" +
			"Workers then need the state key that was in use when the backup was made.",
		Example: "  hookrail restore backup.zip --nats nats://new-cluster:4222\n  hookrail restore backup.zip --data .hookrail    # for serve",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	f.server.register(flags)
	flags.IntVar(&f.replicas, "replicas", 0, "keep each stream on any `N` servers (default: as in the backup)")
	flags.StringVar(&f.storage.DataDir, "data", "", "restore to the data `DIR` of a serve that is not running, and not to --nats")
	flags.StringVar(&f.storage.NATSConfig, "nats-config", "", "with --data, the NATS configuration `FILE` that serve is given")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and list what it holds, with no server")
	cmd.MarkFlagsMutuallyExclusive("data", "nats")
	cmd.MarkFlagsMutuallyExclusive("data", "replicas")
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, path string) error {
	if cmd.Flags().Changed("replicas") && (f.replicas < 1 || f.replicas > maxReplicas) {
		return usageErrorf("--replicas must be from 1 to %d", maxReplicas)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; a backup is read twice, so it cannot come through a pipe", path)
	}
	backup, err := provision.ReadBackup(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	made := "the backup of " + backup.Started.Format(time.RFC3339)
	if f.dryRun {
		return printManifest(cmd, &backup.Manifest, "This is "+made+", and it is whole.")
	}
	if err := f.restore(cmd.Context(), backup); err != nil {
		return err
	}
	return printManifest(cmd, &backup.Manifest, "Restored "+made+". Give the workers the state key of that time.")
}

func (f *restoreFlags) restore(ctx context.Context, backup *provision.BackupFile) (err error) {
	if f.storage.DataDir != "" {
		server, startErr := service.NATS(ctx, service.Config{NATS: f.server.Connection, Logger: slog.New(slog.DiscardHandler)}, f.storage)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, server.Stop(ctx)) }()
		f.server.URL, f.replicas = server.NATSURL, 1
	}
	return f.server.untilForbidden(ctx, roleSetup, "restore streams", func(ctx context.Context, js jetstream.JetStream) error {
		return backup.Restore(ctx, js, f.replicas)
	})
}

func printManifest(cmd *cobra.Command, manifest *provision.Manifest, summary string) error {
	rows := newTable(cmd.OutOrStdout(), "STREAM", "MESSAGES", "SIZE")
	for i := range manifest.Streams {
		saved := &manifest.Streams[i]
		rows.row(saved.Config.Name, strconv.FormatUint(saved.State.Msgs, 10), humanize.IBytes(saved.State.Bytes))
	}
	err := rows.flush()
	cmd.Println(printable(summary))
	return err
}
