package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

func TestAnEventWithItsCallsIDHasOneRowAndIsStillBoundToItsContent(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two, e, end := f.worker(), f.worker(), before("a"), after("a", 20)
	e.CallID, end.CallID = e.ID, e.ID
	f.reserve(one, e, claim(b, 100))
	f.reserve(two, e, claim(b, 100))
	assert.EqualValues(t, 100, f.used(one))
	f.settle(one, end)
	assert.EqualValues(t, 20, f.used(two))

	info, err := one.table.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 2, info.State.Msgs, "the account and the call")

	e.Model.Name = "other"
	for _, e.CallID = range []string{e.ID, "another call"} {
		_, _, err := two.Reserve(patient(t), e, claim(b, 1))
		require.ErrorIs(t, err, identity.ErrOtherContent)
	}
}

func TestAnAfterEventSettlesOnlyItsOwnKindOfCall(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	s, model, tool, unpaired := f.worker(), before("a"), before("b"), before("call-a")
	tool.Point, tool.CallID = bus.BeforeTool, model.CallID
	unpaired.CallID = ""
	f.reserve(s, unpaired, claim(b, 1))
	f.reserve(s, tool, claim(b, 10))
	f.reserve(s, model, claim(b, 100))
	f.settle(s, after("a", 500))
	again := after("a", 7)
	again.ID = "another after event"
	f.settle(s, again)
	assert.EqualValues(t, 511, f.used(s))
}

func TestAFeedBringsOtherWorkersCommits(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two := f.worker(), f.worker()
	others := openFeed(one.conn, b.subject("acme", ""))
	defer others.close()
	require.NoError(t, one.conn.Flush())
	f.reserve(two, before("a"), claim(b, 300))

	var seq uint64
	var row accountRow
	f.server.Await("the commit", func() (newer bool) {
		seq, row, newer = others.newerThan(0)
		return newer
	})
	stored, err := table.New(f.js, table.LedgerStream).Get(t.Context(), b.subject("acme", ""))
	require.NoError(t, err)
	assert.Equal(t, stored.Seq, seq)
	assert.EqualValues(t, 300, row.Account.Used)
}
