package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

// agent is the tour's scripted agent.
type agent struct {
	*agentclient.Client
	out io.Writer
}

func script(ctx context.Context, connection bus.Connection, out io.Writer) error {
	client, err := agentclient.Connect(connection, agentclient.Options{Tenant: "acme", Agent: "support-bot"})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close(ctx) }()
	ctx = agentclient.WithRun(ctx, bus.Run{ID: "r-1", User: "u-4"})
	a := agent{client, out}
	for i, step := range [...]struct {
		title string
		play  func(context.Context) error
	}{
		{"A redacted prompt, and a reply that is masked as it streams", a.chat},
		{"A denied tool", a.calls(`shell {"command":"make test && sudo rm -fr /srv/data"}`)},
		{"A handled call", a.calls(`opening_hours {}`)},
		{"A rule that remembers the run", a.calls(`refund {"order":7}`, `get_order {"order":7}`, `refund {"order":7}`)},
		{"A rerouted handoff", a.handOff},
	} {
		fmt.Fprintf(out, "%d. %s\n", i+1, step.title)
		if err := step.play(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a agent) say(label, text string) { fmt.Fprintf(a.out, "   %-16s %s\n", label, text) }

func (a agent) chat(ctx context.Context) error {
	const prompt = "I am bo@example.org. Refund card 4111 1111 1111 1111."
	pieces := []string{"I have ", "asked ", "for ", "help ", "from al@exa", "mple.org, ", "who ", "will ", "write ", "today."}
	a.say("agent sends", prompt)
	var read []string
	for text, err := range a.StreamModel(ctx, agentclient.ModelCall{Model: bus.Model{Name: "scripted", Prompt: bus.String(prompt)}},
		func(_ context.Context, model bus.Model, emit func(string)) (*bus.Usage, error) {
			a.say("model gets", bus.Text(model.Prompt))
			for _, piece := range pieces {
				emit(piece)
				time.Sleep(30 * time.Millisecond)
			}
			return &bus.Usage{InputTokens: 1200, OutputTokens: 300}, nil
		}) {
		if err != nil {
			return err
		}
		read = append(read, text)
	}
	a.say("model streams", strings.Join(pieces, "|"))
	a.say("user reads", strings.Join(read, "|"))
	return nil
}

// calls makes tool calls, each written as its name, a space and its arguments.
func (a agent) calls(calls ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, call := range calls {
			a.say("agent calls", call)
			name, args, _ := strings.Cut(call, " ")
			result, err := a.CallTool(ctx, agentclient.ToolCall{Tool: bus.Tool{Name: name, Args: bus.JSON(args)}},
				func(context.Context, bus.Tool) (bus.JSON, error) { return bus.String("The tool ran."), nil })
			if err != nil {
				return err
			}
			a.say("model reads", bus.Text(result.Output))
		}
		return nil
	}
}

func (a agent) handOff(ctx context.Context) error {
	handoff := bus.Handoff{Target: "billing", Reason: "The customer disputes a chargeback."}
	a.say("agent asks for", handoff.Target+": "+handoff.Reason)
	return a.Handoff(ctx, agentclient.HandoffCall{Handoff: handoff}, func(_ context.Context, handoff bus.Handoff) error {
		a.say("control goes to", handoff.Target)
		return nil
	})
}
