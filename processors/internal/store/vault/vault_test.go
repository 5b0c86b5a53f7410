package vault

import (
	"bytes"
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newKey() string { return rand.Text() + rand.Text() }

func TestTheJournalKeepsTheFirstAnswerEncrypted(t *testing.T) {
	js := streamtest.Start(t, 1<<20).JS
	ctx, cancel := context.WithTimeout(t.Context(), streamtest.Deadline)
	defer cancel()
	require.NoError(t, table.EnsureStreams(ctx, js))
	keys, err := ParseKeys(newKey())
	require.NoError(t, err)
	s, refund := New(table.New(js, table.VaultStream), keys), &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/test", ID: "1"}
	large := bytes.Repeat([]byte("tulip42 "), 400_000)
	for _, answer := range [][]byte{large, []byte("second")} {
		first, err := s.Journal(refund, "bill", false, time.Hour).Write(ctx, answer)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(large, first))
	}
	first, err := s.Journal(refund, "bill", true, time.Hour).Read(ctx)
	require.NoError(t, err)
	assert.Nil(t, first, "shadow mode has entries of its own")

	stream, err := js.Stream(ctx, table.VaultStream)
	require.NoError(t, err)
	for seq := range stream.CachedInfo().State.LastSeq {
		msg, err := stream.GetMsg(ctx, seq+1)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(msg.Data, []byte("tulip42")))
		assert.NotEmpty(t, msg.Header.Get("Nats-TTL"))
	}
}

func TestKeysRotate(t *testing.T) {
	parse := func(text string) *Keys {
		keys, err := ParseKeys(text)
		require.NoError(t, err)
		return keys
	}
	old, young := newKey(), newKey()
	sealed := parse(old).seal("here", []byte("tulip42"))
	plain, err := parse("\ufeff"+young+"\r\n\r\n "+old+"\r\n").open("here", sealed)
	require.NoError(t, err)
	assert.Equal(t, "tulip42", string(plain))
	_, err = parse(young).open("here", sealed)
	require.ErrorIs(t, err, errOtherKey)
	_, err = parse(old).open("elsewhere", sealed)
	require.ErrorIs(t, err, errDamaged)

	parse(old + "==")
	for _, bad := range []string{"", "tulip42", "\xff\xfe" + old, `"` + old + `"`, "HOOKRAIL_STATE_KEY=" + old, "#" + old} {
		_, err := ParseKeys(bad)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "tulip42")
	}
}
