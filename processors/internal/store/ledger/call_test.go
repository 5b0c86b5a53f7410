package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
)

func TestAnEventWithItsCallsIDHasOneRowAndIsStillBoundToItsContent(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two, e, end := f.worker(), f.worker(), before("a"), after("a", 20)
	e.CallID, end.CallID = e.ID, e.ID
	f.reserve(one, e, claim(b, 100))
	f.reserve(two, e, claim(b, 100))
	assert.EqualValues(t, 100, f.used())
	f.settle(one, end)
	assert.EqualValues(t, 20, f.used())

	info, err := f.rows().Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 2, info.State.Msgs, "the account and the call")

	e.Model.Name = "other"
	for _, e.CallID = range []string{e.ID, "another call"} {
		_, _, err := two.Reserve(generous(t), e, claim(b, 1))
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
	assert.EqualValues(t, 511, f.used())
}
