package compat

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

type exchange struct {
	Name     string  `json:"name"`
	Event    message `json:"event"`
	Decision message `json:"decision"`
	Record   message `json:"record,omitzero"`
}

func TestOldEventsGetTheSameDecisionsAndRecords(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		server := hooktest.ServeWith(t, embedded.Options{}, workerOptions(t, release))
		js, err := jetstream.New(server.Conn)
		require.NoError(t, err)
		stream, err := js.Stream(t.Context(), bus.AuditStream)
		require.NoError(t, err)
		// Ids, times and the wording of reasons are no promise. A carry must only be understood when it comes back.
		varying := []string{"id", "time", "duration_us", "worker", "expires", "reason", "config", "carry"}
		for _, old := range readLines[exchange](t, release+"/wire.jsonl") {
			t.Run(old.Name, func(t *testing.T) {
				reply, err := server.Conn.RequestMsg(old.Event.msg(), rig.Timeout)
				require.NoError(t, err)
				assertKeeps(t, old.Decision.msg().Data, reply.Data, varying...)
				for name := range old.Decision.Header {
					assert.NotEmpty(t, reply.Header.Get(name), name)
				}
				if old.Record.Subject == "" {
					return // A piece has none.
				}
				record, err := stream.GetLastMsgForSubject(t.Context(), old.Record.Subject)
				require.NoError(t, err)
				assertKeeps(t, old.Record.msg().Data, record.Data, append(varying, "source")...)
			})
		}
	})
}

func TestOldDecisionsAreReadWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		for _, old := range readLines[exchange](t, release+"/wire.jsonl") {
			msg := old.Decision.msg()
			decision, err := bus.DecodeDecision(msg)
			require.NoError(t, err, old.Name)
			assertKeeps(t, msg.Data, decision.Encode(bus.ModeOf(msg)).Data, "id", "time")
		}
	})
}
