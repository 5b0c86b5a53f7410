package speed

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// BenchmarkConversation sends 100 turns that grow to 400 KB. The first holds an address, so every prompt comes back whole.
func BenchmarkConversation(b *testing.B) {
	d := deploy(b)
	d.addResponder()
	d.addWorker("hooks: [{name: pii, type: redact}]")
	client, err := agentclient.New(d.conn, agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(b, err)
	turns, echo := mixedMessages(b, 100, 3650), echoJudge(d.conn, "echo")

	inRounds(b, []row{{"A conversation of 100 turns through `redact`, against a bare echo", "redact ms", "echo ms", 2, true}}, func(f figures) {
		const conversations = 5
		for range conversations {
			n := lastCall.Add(1)
			for i := range turns {
				event := fmt.Appendf(nil, `{"specversion":"1.0","id":"%d-%d","source":"/bot","type":"io.hookrail.before_model.v1","data":{"model":{"name":"m","prompt":`, n, i)
				event = append(turns[:i+1].appendTo(event, n), "}}}"...)
				start := time.Now()
				_, err := echo(event)
				echoed := time.Now()
				model := client.DecideRaw(b.Context(), "acme", "bot", bus.BeforeModel, event).Changes.Model
				f["redact ms"] += time.Since(echoed).Seconds() * 1000 / conversations
				f["echo ms"] += echoed.Sub(start).Seconds() * 1000 / conversations
				f["last turn KB"] = float64(len(event)) / 1000
				require.NoError(b, err)
				require.True(b, len(model) > len(event)/2 && !bytes.Contains(model, []byte(address)), "the prompt comes back masked")
			}
		}
	})
}
