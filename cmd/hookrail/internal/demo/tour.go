// Package demo runs scripted agents against a real server and real workers.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/worker"
)

//go:embed tour.yaml
var tourConfig string

// Tour makes a few calls, and prints what happened to each and the records that they left.
func Tour(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "hookrail-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err := embedded.Start(embedded.Options{DataDir: dir})
	if err != nil {
		return err
	}
	defer server.Close()
	connection := bus.Connection{URL: server.URL()}
	fmt.Fprintf(out, "NATS runs at %s, with two workers on this chain:\n\n  %s\n", server.URL(), strings.ReplaceAll(tourConfig, "\n", "\n  "))
	if err := withWorkers(ctx, connection, rand.Text()+rand.Text(), 2, func() error { return script(ctx, connection, out) }); err != nil {
		return err
	}
	if err := printRecords(ctx, connection, out); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nNext: `hookrail init` writes a configuration of your own, and `hookrail serve -c hookrail.yaml` runs it.")
	return nil
}

// withWorkers returns once the workers have drained, and so every record is stored.
func withWorkers(ctx context.Context, connection bus.Connection, stateKey string, count int, run func() error) error {
	if count == 0 {
		return run()
	}
	conn, err := connection.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	w, err := worker.Start(ctx, conn, worker.Options{ConfigText: tourConfig, StateKey: stateKey, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return errors.Join(withWorkers(ctx, connection, stateKey, count-1, run), w.Drain(ctx))
}

func printRecords(ctx context.Context, connection bus.Connection, out io.Writer) error {
	conn, err := connection.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := bus.JetStream(conn)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\nThe audit stream now holds:")
	rows := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(rows, "   POINT\tNAME\tVERDICT\tCOST\tWORKER\tHOOKS")
	for entry, err := range audit.Read(ctx, js, audit.Query{}) {
		if err != nil {
			return err
		}
		if r := entry.Record; r != nil {
			var cost string
			if r.Result != nil && r.Result.CostUSD != nil {
				cost = "$" + r.Result.CostUSD.String()
			}
			fmt.Fprintf(rows, "   %s\t%s\t%s\t%s\t%s\t%s\n", r.Point, r.Name, r.Verdict, cost, r.Worker[len(r.Worker)-6:], describeHooks(r.Hooks))
		}
	}
	return rows.Flush()
}

func describeHooks(runs []bus.HookRun) string {
	described := make([]string, len(runs))
	for i, run := range runs {
		described[i] = run.Name + ": " + string(run.Outcome)
		if len(run.Changed) > 0 {
			described[i] = run.Name + ": changed " + strings.Join(run.Changed, ", ")
		}
	}
	return strings.Join(described, "; ")
}
