package audit

import (
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// history is an audit stream on a real server, which tests fill by hand.
type history struct {
	testing.TB
	js      jetstream.JetStream
	server  *embedded.Server
	options embedded.Options
	count   int64
}

func newHistory(t testing.TB) *history {
	h := &history{TB: t, options: embedded.Options{DataDir: t.TempDir()}}
	h.start()
	t.Cleanup(func() { h.server.Close() })
	h.options.Listen = strings.TrimPrefix(h.server.URL(), "nats://")
	conn, err := bus.Connection{URL: h.server.URL()}.Connect()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	h.js, err = jetstream.New(conn)
	require.NoError(t, err)
	require.NoError(t, EnsureStream(t.Context(), h.js))
	return h
}

func (h *history) start() {
	var err error
	h.server, err = embedded.Start(h.options)
	require.NoError(h, err)
}

func (h *history) restart() {
	h.server.Close()
	h.start()
	require.Eventually(h, func() bool { _, err := tail.OpenStream(h.Context(), h.js); return err == nil }, time.Minute, 10*time.Millisecond)
}

// add stores n records of worker w, each as edits leave it.
func (h *history) add(n int, edits ...func(*bus.Record)) {
	for i := range n {
		h.count++
		r := &bus.Record{
			Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Name: "search",
			Verdict: bus.Continue, Worker: "w", Seq: h.count,
		}
		for _, edit := range edits {
			edit(r)
		}
		if i%1000 == 999 || i == n-1 {
			h.put(r.Subject(), r.Encode())
		} else {
			require.NoError(h, h.js.Conn().Publish(r.Subject(), r.Encode()))
		}
	}
}

func (h *history) put(subject string, data []byte) {
	_, err := h.js.Publish(h.Context(), subject, data)
	require.NoError(h, err)
}

func (h *history) addOp(kind string, data any) {
	text, err := json.Marshal(data)
	require.NoError(h, err)
	msg := (&bus.Op{Kind: kind, ID: nuid.Next(), Time: time.Now(), Data: text}).Encode()
	h.put(msg.Subject, msg.Data)
}

func (h *history) read(query Query) []uint64 {
	return sequencesOf(h, Read(h.Context(), h.js, query))
}

func sequencesOf(t testing.TB, entries iter.Seq2[Entry, error]) (sequences []uint64) {
	for entry, err := range entries {
		require.NoError(t, err)
		sequences = append(sequences, entry.Sequence)
	}
	return sequences
}

func sequenceRange(first, last uint64) (sequences []uint64) {
	for s := first; s <= last; s++ {
		sequences = append(sequences, s)
	}
	return sequences
}
