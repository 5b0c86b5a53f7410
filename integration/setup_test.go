package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

type setupTarget struct {
	t   *testing.T
	url string
	js  jetstream.JetStream
}

func newSetupTarget(t *testing.T, url string) setupTarget {
	js, err := jetstream.New(rig.Connect(t, url), jetstream.WithDefaultTimeout(rig.Timeout))
	require.NoError(t, err)
	return setupTarget{t, url, js}
}

func (s setupTarget) run(status int, args ...string) string {
	s.t.Helper()
	result := rig.Run(s.t, "", append([]string{"setup", "--nats", s.url}, args...)...)
	require.Equal(s.t, status, result.Status, result.Stderr)
	return result.Stdout + result.Stderr
}

func (s setupTarget) audit() *jetstream.StreamInfo {
	stream, err := s.js.Stream(s.t.Context(), bus.AuditStream)
	require.NoError(s.t, err)
	return stream.CachedInfo()
}

func (s setupTarget) store() error {
	_, err := s.js.Publish(s.t.Context(), "hookrail.audit.a.b.before_tool", make([]byte, 1000))
	return err
}

func TestSetupChangesOnlyWhatIsAsked(t *testing.T) {
	s := newSetupTarget(t, rig.StartNATS(t).URL)
	assert.Equal(t, 8, strings.Count(s.run(0, "--dry-run"), "would create"))
	assert.Regexp(t, `HOOKRAIL_AUDIT +created +replicas 1, max_age 90d, max_bytes 1.0 MiB`, s.run(0, "--max-age", "90d", "--max-bytes", "1mib"))
	assert.Equal(t, 8, strings.Count(s.run(0, "--max-age", "90d", "--max-bytes", "1MiB"), "unchanged"))

	config := s.audit().Config
	config.Compression, config.Discard = jetstream.S2Compression, jetstream.DiscardOld
	_, err := s.js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	assert.Contains(t, s.run(0, "--max-bytes", "none"), "max_bytes 1.0 MiB -> none, discard old -> new")
	config.MaxBytes, config.Discard = -1, jetstream.DiscardNew
	assert.Equal(t, config, s.audit().Config)

	ledger, err := s.js.Stream(t.Context(), "HOOKRAIL_LEDGER")
	require.NoError(t, err)
	assert.Zero(t, ledger.CachedInfo().Config.MaxAge, "an age would reset budgets")
	assert.Contains(t, s.run(0, "--json"), `"action": "keep"`)
	assert.Contains(t, s.run(1, "--replicas", "3"), "non-clustered")
	for _, args := range [][]string{{"--replicas", "0"}, {"--replicas", "6"}, {"--max-age", "90"}, {"--max-age", "0"}, {"--max-bytes", "50"}, {"--max-bytes", "-1"}} {
		assert.Contains(t, s.run(2, args...), args[0]+" must be")
	}
}

func TestSetupErasesNothingUnasked(t *testing.T) {
	s := newSetupTarget(t, rig.StartNATS(t).URL)
	s.run(0, "--max-bytes", "20KiB")
	stored := uint64(0)
	for ; s.store() == nil; stored++ {
		require.Less(t, stored, uint64(21), "a full stream must refuse")
	}
	require.Eventually(t, func() bool { info := s.audit(); return info.TimeStamp.Sub(info.State.FirstTime) > time.Second }, rig.Timeout, 50*time.Millisecond)

	assert.Contains(t, s.run(1, "--max-bytes", "10KiB"), "would leave the audit stream full")
	assert.Contains(t, s.run(1, "--max-age", "1s"), "would erase the records stored from")
	assert.Contains(t, s.run(0, "--max-age", "1s", "--dry-run"), "to erase")
	s.run(0, "--max-age", "1h", "--max-bytes", "20KiB")
	state := s.audit().State
	assert.Equal(t, []uint64{1, stored}, []uint64{state.FirstSeq, state.Msgs})

	s.run(0, "--max-bytes", "10KiB", "--force")
	assert.Equal(t, stored, s.audit().State.Msgs)
	s.run(0, "--max-age", "1s", "--force")
	require.Eventually(t, func() bool { return s.audit().State.Msgs == 0 }, rig.Timeout, 50*time.Millisecond)
	s.run(0, "--max-age", "none")
	assert.Equal(t, 2*time.Minute, s.audit().Config.Duplicates)
}

func TestSetupAddsReplicasToStreamsInUse(t *testing.T) {
	s := newSetupTarget(t, rig.StartCluster(t).URL())
	s.run(0)
	require.NoError(t, s.store())
	assert.Equal(t, 8, strings.Count(s.run(0, "--replicas", "3"), "replicas 1 -> 3"))
	assert.Equal(t, 8, strings.Count(s.run(0, "--replicas", "3"), "unchanged"))
	assert.EqualValues(t, 1, s.audit().State.Msgs)
}
