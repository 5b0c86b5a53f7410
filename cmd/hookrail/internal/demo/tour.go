// Package demo runs scripted agents against a real server and real workers.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/worker"
)

//go:embed tour.yaml
var tourConfig string

// Tour makes four calls, and prints what happened to each and the records that they left.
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
	if err := withWorkers(ctx, connection, 2, func() error { return script(ctx, connection, out) }); err != nil {
		return err
	}
	if err := printRecords(ctx, connection, out); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nNext: `hookrail init` writes a configuration of your own, and `hookrail serve -c hookrail.yaml` runs it.")
	return nil
}

// withWorkers returns once the workers have drained, and so every record is stored.
func withWorkers(ctx context.Context, connection bus.Connection, count int, run func() error) error {
	if count == 0 {
		return run()
	}
	conn, err := connection.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	w, err := worker.Start(ctx, conn, worker.Options{ConfigText: tourConfig, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return errors.Join(withWorkers(ctx, connection, count-1, run), w.Drain(ctx))
}

func script(ctx context.Context, connection bus.Connection, out io.Writer) error {
	client, err := agentclient.Connect(connection, agentclient.Options{Tenant: "acme", Agent: "support-bot"})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close(ctx) }()
	ctx = agentclient.WithRun(ctx, bus.Run{ID: "r-1", User: "u-4"})
	say := func(label, text string) { fmt.Fprintf(out, "   %-16s %s\n", label, text) }

	fmt.Fprintln(out, "1. A redacted prompt")
	const prompt = "I am bo@example.org. Refund card 4111 1111 1111 1111."
	say("agent sends", prompt)
	_, err = client.CallModel(ctx, agentclient.ModelCall{Model: bus.Model{Name: "scripted", Prompt: bus.String(prompt)}},
		func(_ context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
			say("model gets", bus.Text(model.Prompt))
			return bus.String("Let me look into that."), nil, nil
		})
	if err != nil {
		return err
	}

	for _, step := range [...]struct{ title, tool, args string }{
		{"2. A denied tool", "shell", `{"command":"make test && sudo rm -fr /srv/data"}`},
		{"3. A handled call", "opening_hours", `{}`},
	} {
		fmt.Fprintln(out, step.title)
		say("agent calls", step.tool+" "+step.args)
		result, err := client.CallTool(ctx, agentclient.ToolCall{Tool: bus.Tool{Name: step.tool, Args: bus.JSON(step.args)}},
			func(context.Context, bus.Tool) (bus.JSON, error) { return nil, errors.New("the tool ran") })
		if err != nil {
			return err
		}
		say("model reads", bus.Text(result.Output))
	}

	fmt.Fprintln(out, "4. A rerouted handoff")
	handoff := bus.Handoff{Target: "billing", Reason: "The customer disputes a chargeback."}
	say("agent asks for", handoff.Target+": "+handoff.Reason)
	return client.Handoff(ctx, agentclient.HandoffCall{Handoff: handoff}, func(_ context.Context, handoff bus.Handoff) error {
		say("control goes to", handoff.Target)
		return nil
	})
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
	fmt.Fprintln(rows, "   POINT\tNAME\tVERDICT\tWORKER\tHOOKS")
	for entry, err := range audit.Read(ctx, js, audit.Query{}) {
		if err != nil {
			return err
		}
		if r := entry.Record; r != nil {
			fmt.Fprintf(rows, "   %s\t%s\t%s\t%s\t%s\n", r.Point, r.Name, r.Verdict, r.Worker[len(r.Worker)-6:], describeHooks(r.Hooks))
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
