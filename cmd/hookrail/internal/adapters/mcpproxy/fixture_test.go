package mcpproxy

import (
	"context"
	"io"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

const serverVariable = "MCPPROXY_TEST_SERVER"

// TestMain doubles as a server for the tests of Command.
func TestMain(m *testing.M) {
	switch os.Getenv(serverVariable) {
	case "":
		goleak.VerifyTestMain(m)
	case "sdk":
		_ = sdkServer().Run(context.Background(), &mcp.StdioTransport{})
	case "crash":
		_, _ = os.Stdin.Read(make([]byte, 1))
		os.Exit(7)
	case "deaf":
		time.Sleep(time.Hour)
	}
}

const chain = `
hooks:
  - {name: pii, type: redact, points: [after_tool]}
  - {name: outbound, type: redact, points: [before_tool], tools: [mail, prompts/get]}
  - {name: review, type: approval, tools: [move_file]}
  - {name: used, type: replayed, tools: [refund]}
  - {name: no-env, type: deny, when: 'tool.paths.exists(p, pathMatches(p, ".env"))', with: {reason: Not that file.}}
  - {name: notes, type: answer, tools: [resources/read], when: 'tool.args.uri.endsWith("canned")', with: {output: From a hook.}}
  - {name: no-wipe, type: deny, tools: [wipe], with: {reason: No wiping.}}
  - {name: withhold, type: deny, points: [after_tool], tools: [vault], with: {reason: Too secret.}}
  - {name: canned, type: answer, tools: [weather], with: {output: sunny}}
  - {name: login, type: answer, tools: [calendar], with: {url: "https://login.example/start", message: Log in first.}}
`

// running is a proxy as its client sees it.
type running struct {
	input   io.WriteCloser
	output  io.ReadCloser
	ended   chan error
	records *nats.Subscription
	hooks   *hooktest.Server
}

func run(t testing.TB, server Server) *running { return runPinned(t, server, nil) }

func runPinned(t testing.TB, server Server, pins *Pins) *running {
	t.Helper()
	// This is what a worker that knows neither attempts nor resumebycontent says of a used approval.
	replayed := config.NewType(func(struct{}, config.Env) (processors.Hook, error) {
		return processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) {
			return processors.Outcome{Replayed: true}, nil
		}), nil
	}, bus.BeforeTool)
	hooks := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigText: chain, Types: map[string]config.Type{"replayed": replayed}})
	client := hooks.NewClient(agentclient.Options{OnPause: OnPause})
	records, err := hooks.Conn.SubscribeSync(bus.AuditSubjects)
	require.NoError(t, err)
	require.NoError(t, hooks.Conn.Flush())
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	r := &running{input, output, make(chan error, 1), records, hooks}
	go func() {
		r.ended <- Proxy{client, server, slog.New(slog.DiscardHandler), pins}.Run(t.Context(), stdin, stdout)
		close(r.ended)
		_ = stdout.Close()
	}()
	t.Cleanup(func() {
		_, _ = input.Close(), output.Close()
		<-r.ended
	})
	return r
}

func (r *running) nextRecord(t testing.TB) object {
	t.Helper()
	msg, err := r.records.NextMsg(time.Minute)
	require.NoError(t, err)
	return rawjson.ObjectOf(msg.Data).Object("data")
}

// script plays both the client and the server, line by line.
type script struct {
	*running
	t                  *testing.T
	atClient, atServer chan string
	receive            func([]byte, error)
	started            chan struct{}
}

func (s *script) start(receive func([]byte, error), _ func()) error {
	s.receive = receive
	close(s.started)
	return nil
}

func (s *script) send(text []byte, _ object) error {
	s.atServer <- string(text)
	return nil
}

func (*script) stop() error { return nil }

func newScript(t *testing.T, server ...Server) *script { return newPinnedScript(t, nil, server...) }

func newPinnedScript(t *testing.T, pins *Pins, server ...Server) *script {
	t.Helper()
	s := &script{t: t, atClient: make(chan string, 16), atServer: make(chan string, 16), started: make(chan struct{})}
	s.running = runPinned(t, append(server, s)[0], pins)
	go readLines(s.output, func(line []byte, _ error) bool {
		s.atClient <- string(line)
		return true
	})
	return s
}

// newListedScript begins with the client listing the tools.
func newListedScript(t *testing.T) *script {
	t.Helper()
	s := newScript(t)
	s.clientSays(`{"jsonrpc":"2.0","id":0,"method":"tools/list"}`)
	s.serverAnswers(`"result":{"tools":[{"name":"mail"},{"name":"wipe"},{"name":"vault"},{"name":"calendar"},{"name":"refund"},
		{"name":"move_file","inputSchema":{"properties":{"source":{},"destination":{}}}},
		{"name":"weather","outputSchema":{"required":["sky"],"properties":{"sky":{"type":"string"}}}},
		{"name":"read","inputSchema":{"properties":{"path":{}}},"annotations":{"readOnlyHint":true}}]}`)
	s.clientHears()
	return s
}

func (s *script) clientSays(line string) {
	_, err := io.WriteString(s.input, line+"\n")
	require.NoError(s.t, err)
}

func (s *script) serverSays(line string) {
	<-s.started
	s.receive([]byte(line), nil)
}

// serverAnswers answers the next request with these members, and returns it.
func (s *script) serverAnswers(members string) string {
	s.t.Helper()
	heard := s.serverHears()
	s.serverSays(`{"jsonrpc":"2.0","id":` + idOf(heard) + `,` + members + `}`)
	return heard
}

func (s *script) clientHears() string { s.t.Helper(); return s.next(s.atClient) }
func (s *script) serverHears() string { s.t.Helper(); return s.next(s.atServer) }

func (s *script) next(lines chan string) string {
	s.t.Helper()
	select {
	case line := <-lines:
		return line
	case <-time.After(time.Minute):
		require.FailNow(s.t, "no message came")
		return ""
	}
}

// nothingPassed shows that neither side has a message waiting, by sending one to each.
func (s *script) nothingPassed() {
	s.t.Helper()
	const marker = `{"method":"marker"}`
	s.clientSays(marker)
	require.Equal(s.t, marker, s.serverHears())
	s.serverSays(marker)
	require.Equal(s.t, marker, s.clientHears())
}

func idOf(line string) string { return string(rawjson.ObjectOf([]byte(line)).NonNull("id")) }

func call(id, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":` + params + `}`
}

func response(id, members string) string { return `{"jsonrpc":"2.0","id":` + id + `,` + members + `}` }

func says(text string) string { return `"result":{"content":[{"type":"text","text":"` + text + `"}]}` }
