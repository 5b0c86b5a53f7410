package rig

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

// AwaitIndex waits until a consumer has indexed every whole segment of the audit stream. There must be one.
func AwaitIndex(t testing.TB, natsURL string) {
	t.Helper()
	js, err := jetstream.New(Connect(t, natsURL))
	require.NoError(t, err)
	audit, err := js.Stream(t.Context(), bus.AuditStream)
	require.NoError(t, err)
	segments := int(audit.CachedInfo().State.LastSeq / 4096)
	require.NotZero(t, segments)
	require.Eventually(t, func() bool {
		index, err := js.Stream(t.Context(), "HOOKRAIL_INDEX")
		if err != nil {
			return false
		}
		info, err := index.Info(t.Context(), jetstream.WithSubjectFilter("hookrail.index.v1.facts.*"))
		return err == nil && len(info.State.Subjects) >= segments
	}, Timeout, 50*time.Millisecond, "the index did not catch up")
}
