package speed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const (
	opaModule = "github.com/open-policy-agent/opa@v1.22.4"
	subject   = "hookrail.call.acme.bot.before_tool"
)

// TestMain lets the test binary stand in as the responders, each a process of its own.
func TestMain(m *testing.M) {
	if url := os.Getenv("SPEED_RESPONDER"); url != "" {
		log.Fatal(respond(url))
	}
	os.Exit(m.Run())
}

func respond(url string) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for subject, handle := range map[string]nats.MsgHandler{
		"floor": func(msg *nats.Msg) {
			if _, err := js.PublishAsync("floorlog", msg.Data); err == nil {
				_ = msg.Respond(msg.Data)
			}
		},
		"echo": func(msg *nats.Msg) { _ = msg.Respond(msg.Data) },
		"slow": func(msg *nats.Msg) {
			time.AfterFunc(20*time.Millisecond, func() { _ = msg.Respond([]byte(`{"verdict":"continue"}`)) })
		},
	} {
		if _, err := conn.Subscribe(subject, handle); err != nil {
			return err
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	log.Print("ready")
	time.Sleep(time.Hour)
	return errors.New("nobody ended the responder")
}

// deployment is a fresh stock server with what a measurement puts on it.
type deployment struct {
	b       *testing.B
	server  *rig.NATS
	conn    *nats.Conn
	workers []*rig.Process
}

func deploy(b *testing.B) *deployment {
	server := rig.StartNATS(b, "-c", rig.WriteFile(b, "nats.conf", "max_payload: 8MB"))
	return &deployment{b: b, server: server, conn: rig.Connect(b, server.URL)}
}

func (d *deployment) addWorker(configText string, args ...string) *rig.Process {
	worker := rig.Worker(d.b, d.server.URL, append(args, "-c", rig.WriteFile(d.b, "hookrail.yaml", configText))...)
	d.workers = append(d.workers, worker)
	return worker
}

func (d *deployment) addResponder() *rig.Process {
	self, err := os.Executable()
	require.NoError(d.b, err)
	responder := rig.Start(d.b, []string{"SPEED_RESPONDER=" + d.server.URL}, self)
	responder.Await("ready")
	return responder
}

func (d *deployment) jetStream() jetstream.JetStream {
	js, err := jetstream.New(d.conn)
	require.NoError(d.b, err)
	return js
}

// requireStored checks that the stream holds one message for each answer.
func (d *deployment) requireStored(stream string, answers int64) {
	var stored int64
	for deadline := time.Now().Add(10 * time.Second); stored < answers && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		info, err := d.jetStream().Stream(d.b.Context(), stream)
		require.NoError(d.b, err)
		stored = int64(info.CachedInfo().State.Msgs)
	}
	require.Equal(d.b, answers, stored, "stored records against answers")
}

func hookrailJudge(conn *nats.Conn) judge {
	return func(event []byte) (string, error) {
		reply, err := conn.Request(subject, event, rig.Timeout)
		if err != nil {
			return "", err
		}
		decision, err := bus.DecodeDecision(reply)
		if err == nil && decision.Verdict != bus.Continue && decision.Code != bus.CodePolicy {
			err = errors.New(decision.Reason)
		}
		return decision.Hook, err
	}
}

func echoJudge(conn *nats.Conn, subject string) judge {
	return func(event []byte) (string, error) {
		reply, err := conn.Request(subject, event, rig.Timeout)
		if err == nil && !bytes.Equal(reply.Data, event) {
			err = errors.New("the echo differs")
		}
		return "", err
	}
}

func installOPA(b *testing.B) string {
	dir := b.TempDir()
	install := exec.Command("go", "install", opaModule)
	install.Dir, install.Env = dir, append(os.Environ(), "GOBIN="+dir)
	output, err := install.CombinedOutput()
	require.NoError(b, err, string(output))
	return filepath.Join(dir, "opa")
}

// startOPA returns a judge, and the file that gets the decision log.
func startOPA(b *testing.B, binary string) (judge, string) {
	address, decisions := "127.0.0.1:"+rig.FreePort(b), filepath.Join(b.TempDir(), "decisions.log")
	// At the level error OPA logs no line per request, only the decisions.
	rig.Start(b, nil, "sh", "-c", `exec "$@" 2>"$0"`, decisions, binary, "run", "--server", "--addr", address, "--skip-version-check",
		"--log-level", "error", "--set", "decision_logs.console=true", "testdata/policy.rego")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * inFlight}}
	b.Cleanup(client.CloseIdleConnections)
	require.Eventually(b, func() bool {
		response, err := client.Get("http://" + address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, rig.Timeout, 20*time.Millisecond)
	return func(event []byte) (string, error) {
		body := append(append([]byte(`{"input":`), event...), '}')
		response, err := client.Post("http://"+address+"/v1/data/hookrail/deny", "application/json", bytes.NewReader(body))
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		var answer struct {
			Result []string `json:"result"`
		}
		if err := json.UnmarshalRead(response.Body, &answer); err != nil || answer.Result == nil {
			return "", fmt.Errorf("OPA gave no result, with status %d", response.StatusCode)
		}
		return strings.Join(answer.Result, ","), nil
	}, decisions
}

func scrape(b *testing.B, url string) string {
	response, err := http.Get(url + "/metrics")
	require.NoError(b, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	return string(text)
}
