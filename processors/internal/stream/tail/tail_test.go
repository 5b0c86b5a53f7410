package tail_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

func open(t *testing.T, messages, size int) (*tail.Reader, jetstream.Consumer) {
	server := streamtest.Start(t, 1<<20)
	for range messages {
		server.StoreText("hookrail.ops.test", strings.Repeat("x", size))
	}
	consumer, err := server.JS.CreateConsumer(t.Context(), bus.AuditStream, jetstream.ConsumerConfig{Durable: "test"})
	require.NoError(t, err)
	reader, err := tail.Open(t.Context(), server.JS, tail.Source{Name: "test", Durable: true})
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close(t.Context()) })
	return reader, consumer
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	reader, _ := open(t, 20, 1_000_000)
	for next := uint64(1); next <= 20; {
		page, err := reader.Next(t.Context())
		require.NoError(t, err)
		assert.LessOrEqual(t, len(page), 8)
		for _, msg := range page {
			require.Equal(t, next, msg.Seq)
			next++
		}
	}
	assert.Zero(t, reader.Pending())
}

func TestAMessageThatWentElsewhereIsAGap(t *testing.T) {
	// The loss of the last message shows only in the silence after it.
	for _, messages := range []int{1, 2} {
		reader, consumer := open(t, messages, 1)
		_, err := consumer.Next()
		require.NoError(t, err)
		_, err = reader.Next(t.Context())
		require.ErrorIs(t, err, tail.ErrGap)
	}
}
