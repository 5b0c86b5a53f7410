package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

type sendFlags struct {
	server natsFlags
	agent  cmdline.AgentFlags

	point, id, callID                         string
	tool, args, model, prompt, target, output string
	timeout                                   time.Duration
	explain, asJSON                           bool
}

func newSendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send [FILE]",
		Short: "Send one event and print its decision",
		Long: "Send one event and print its decision. The event comes from flags, or from FILE or standard input, as a\n" +
			"CloudEvent or its data alone. The exit status is 3 if the call is denied.",
		Example: `  hookrail send --tool send_email --args '{"to":"bo@example.org"}'
  hookrail send --model gpt-5 --prompt 'My SSN is 536-90-4399' --explain
  echo '{"tool":{"name":"search"},"result":{"output":"…"}}' | hookrail send`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			decision, err := f.send(cmd.Context(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			if f.asJSON {
				cmd.Println(string(bus.Compact(decision.EncodeData())))
			} else if err := printDecision(cmd.OutOrStdout(), &decision, f.explain); err != nil {
				return err
			}
			if decision.Verdict == bus.Deny {
				return &cmdline.ExitError{Status: cmdline.ExitDenied}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	f.server.register(flags)
	f.agent.Register(flags, "cli")
	flags.StringVar(&f.point, "point", "", "the `POINT`, such as before_tool (default: told from the event)")
	flags.StringVar(&f.id, "id", "", "the event's `ID`; give the same one to resume a paused call (default: a new one)")
	flags.StringVar(&f.callID, "call-id", "", "the `ID` that pairs a call's before and after events (default: a before event's id)")
	flags.StringVar(&f.tool, "tool", "", "the tool's `NAME`")
	flags.StringVar(&f.args, "args", "", "the tool's arguments as `JSON`")
	flags.StringVar(&f.model, "model", "", "the model's `NAME`")
	flags.StringVar(&f.prompt, "prompt", "", "the prompt as `TEXT`")
	flags.StringVar(&f.target, "handoff", "", "the handoff's target `AGENT`")
	flags.StringVar(&f.output, "output", "", "the call's output as `TEXT`, which makes this an after event")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Second, "how long to wait for the decision")
	flags.BoolVar(&f.explain, "explain", false, "show what each hook did, and why a hook was passed over")
	registerJSONFlag(flags, &f.asJSON)
	cmd.MarkFlagsMutuallyExclusive("tool", "model", "handoff")
	return cmd
}

func (f *sendFlags) send(ctx context.Context, path string) (bus.Decision, error) {
	run, err := f.agent.Run()
	if err != nil {
		return bus.Decision{}, err
	}
	if f.point = strings.ToLower(f.point); f.point != "" && !bus.Point(f.point).IsValid() {
		return bus.Decision{}, usageErrorf("--point must be one of %s", strings.Trim(fmt.Sprint(bus.Points()), "[]"))
	}
	text, err := f.eventText(path)
	if err != nil {
		return bus.Decision{}, err
	}
	event, err := parseEvent(text, bus.Point(f.point))
	if err != nil {
		return event.Refused(err), nil
	}
	event.ID, event.CallID = cmp.Or(f.id, event.ID), cmp.Or(f.callID, event.CallID)
	if event.CallID == "" && !event.Point.IsAfter() {
		event.ID = cmp.Or(event.ID, nuid.Next())
		event.CallID = event.ID
	}
	event.Explain = event.Explain || f.explain
	if f.agent.RunJSON != "" {
		event.Run = run
	}
	client, err := f.agent.Client(f.server.Connection, agentclient.Options{Timeout: f.timeout})
	if err != nil {
		return bus.Decision{}, withServerHint(err)
	}
	defer func() { _ = client.Close(ctx) }()
	return client.Decide(ctx, event), nil
}

func (f *sendFlags) eventText(path string) ([]byte, error) {
	fromFlags := f.tool != "" || f.model != "" || f.target != ""
	switch {
	case (f.args != "" && f.tool == "") || (f.prompt != "" && f.model == "") || (f.output != "" && f.tool == "" && f.model == ""):
		return nil, usageErrorf("--args goes with --tool, --prompt with --model, and --output with either")
	case fromFlags && path != "":
		return nil, usageErrorf("give the event either in flags or in a file")
	case !fromFlags:
		return readEventFile(path)
	}
	event := bus.Event{Point: bus.Point(f.point), Data: bus.Data{
		Tool: bus.Tool{Name: f.tool, Args: bus.JSON(f.args)}, Model: bus.Model{Name: f.model}, Handoff: bus.Handoff{Target: f.target},
	}}
	if f.prompt != "" {
		event.Model.Prompt = bus.String(f.prompt)
	}
	if f.output != "" {
		event.Result.Output = bus.String(f.output)
	}
	text, err := event.EncodeData()
	if err != nil {
		return nil, usageErrorf("--args: %w", err)
	}
	return text, nil
}

func readEventFile(path string) ([]byte, error) {
	file := os.Stdin
	if info, err := file.Stat(); path == "" && err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, usageErrorf("give an event: with --tool, --model or --handoff, in a file, or on standard input")
	}
	if path != "" && path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	return io.ReadAll(io.LimitReader(decodeText(file), bus.MaxEventBytes+1))
}

// decodeText reads UTF-8, or UTF-16 with its byte-order mark as PowerShell writes it.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// parseEvent reads a CloudEvent or its data alone. With no point given, the members tell it.
func parseEvent(text []byte, point bus.Point) (*bus.Event, error) {
	var top struct {
		SpecVersion jsontext.Value `json:"specversion"`
		Data        jsontext.Value `json:"data"`
		Tool        *struct{}      `json:"tool"`
		Model       *struct{}      `json:"model"`
		Handoff     *struct{}      `json:"handoff"`
		Result      *struct{}      `json:"result"`
	}
	// A fault in the text is left for bus to name.
	_ = json.Unmarshal(bytes.TrimLeft(text, "\ufeff"), &top, jsontext.AllowInvalidUTF8(true))
	if top.SpecVersion != nil || top.Data != nil {
		event, err := bus.ParseEvent(text)
		if err == nil && point != "" && point != event.Point {
			err = fmt.Errorf("its type is for %s, and --point says %s", event.Point, point)
		}
		return event, err
	}
	switch {
	case point != "":
	case top.Tool == nil && top.Model != nil && top.Result != nil:
		point = bus.AfterModel
	case top.Tool == nil && top.Model != nil:
		point = bus.BeforeModel
	case top.Tool == nil && top.Handoff != nil:
		point = bus.BeforeHandoff
	case top.Result != nil:
		point = bus.AfterTool
	default:
		point = bus.BeforeTool
	}
	return bus.ParseData(point, text)
}
