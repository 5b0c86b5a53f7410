package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/consumers"
	"github.com/hookrail/hookrail/processors/unstable/report"
	"github.com/hookrail/hookrail/processors/worker"
)

type statusReport struct {
	Workers   []worker.Status    `json:"workers"`
	Consumers []consumers.Status `json:"consumers"`
	Storage   *report.Storage    `json:"storage,omitzero"`
}

func newStatusCommand() *cobra.Command {
	var server natsFlags
	var asJSON, check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the live workers, the stream's consumers and how full it is",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			conn, err := server.connect(roleOperator)
			if err != nil {
				return err
			}
			defer conn.Close()
			var status statusReport
			if status.Workers, err = worker.List(cmd.Context(), conn); err != nil {
				return err
			}
			// The workers are worth showing when JetStream is what has failed.
			err = status.readStream(cmd.Context(), conn)
			if asJSON {
				err = errors.Join(printJSON(cmd.OutOrStdout(), status), err)
			} else if err = errors.Join(printWorkers(cmd, status.Workers), err); err == nil {
				err = printConsumers(cmd, status.Consumers)
				if status.Storage != nil {
					cmd.Printf("\n%s\n", status.Storage)
				}
			}
			if check {
				return errors.Join(err, checkWorkers(status.Workers))
			}
			return err
		},
	}
	server.register(cmd.Flags())
	cmd.Flags().BoolVar(&check, "check", false, "fail unless there are workers, all with the same configuration, and none has refused a reload")
	registerJSONFlag(cmd.Flags(), &asJSON)
	return cmd
}

func (r *statusReport) readStream(ctx context.Context, conn *nats.Conn) (err error) {
	if r.Consumers, err = consumers.List(ctx, conn); err != nil {
		return err
	}
	js, err := bus.JetStream(conn)
	if err != nil {
		return err
	}
	if r.Storage, err = report.ReadStorage(ctx, js, r.Workers); errors.Is(err, audit.ErrNoStream) {
		return nil
	}
	return err
}

// configOf is the version, and after it the digest of the variables' values.
func configOf(w *worker.Status) string { return strings.TrimSuffix(w.Config+"+"+w.Variables, "+") }

func checkWorkers(workers []worker.Status) error {
	if len(workers) == 0 {
		return errors.New("no worker answered")
	}
	var variables string
	for i := range workers {
		// A worker of an earlier release says nothing of its variables.
		w := &workers[i]
		switch variables = cmp.Or(variables, w.Variables); {
		case w.ReloadError != "":
			return fmt.Errorf("worker %s refused its changed configuration", printable(w.ID))
		case w.Config != workers[0].Config:
			return errors.New("the workers have different versions of the configuration")
		case w.Variables != "" && w.Variables != variables:
			return errors.New("the workers have different values for the configuration's variables")
		}
	}
	return nil
}

func printWorkers(cmd *cobra.Command, workers []worker.Status) error {
	if len(workers) == 0 {
		cmd.Println("No worker answered, so every call is denied. Start one with `hookrail worker`.")
		return nil
	}
	rows := newTable(cmd.OutOrStdout(), "WORKER", "HOST", "UP", "CONFIG", "RUNNING", "QUEUED", "DECIDED", "SHED", "BACKLOG")
	for i := range workers {
		w := &workers[i]
		rows.row(w.ID, w.Host, time.Since(w.Started).Round(time.Second).String(), configOf(w), fmt.Sprintf("%d/%d", w.Running, w.Concurrency),
			strconv.Itoa(w.Queued), strconv.FormatInt(w.Decided, 10), strconv.FormatInt(w.Shed, 10), strconv.Itoa(w.AuditBacklog))
	}
	if err := rows.flush(); err != nil {
		return err
	}
	for i := range workers {
		if w := &workers[i]; w.ReloadError != "" {
			cmd.Printf("\nWorker %s refused its changed configuration, and goes on with %s:\n%s\n",
				printable(w.ID), printable(w.Config), cmdline.PrintableLines(w.ReloadError))
		}
		if w := &workers[i]; w.UnreadableRows > 0 {
			cmd.Printf("\nWorker %s cannot read %d of the rows of HOOKRAIL_CONTROL, and takes a stop among them to be in force:\n%s\n",
				printable(w.ID), w.UnreadableRows, cmdline.PrintableLines(strings.Join(w.Unreadable, "\n")))
		}
	}
	return nil
}

func printConsumers(cmd *cobra.Command, readers []consumers.Status) error {
	cmd.Println()
	if len(readers) == 0 {
		cmd.Println("Nothing reads the audit stream. `hookrail consume` runs the metrics and the observers.")
		return nil
	}
	rows := newTable(cmd.OutOrStdout(), "CONSUMER", "KIND", "STATE", "LAG", "PROBLEM")
	for _, c := range readers {
		rows.row(c.Name, c.Kind, c.State, strconv.FormatUint(c.Lag, 10), c.Problem)
	}
	return rows.flush()
}
