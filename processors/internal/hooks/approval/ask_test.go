package approval

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
	"github.com/hookrail/hookrail/processors/state"
)

func TestAGrantedApprovalExpires(t *testing.T) {
	js := streamtest.Start(t, 0).JS
	ctx, cancel := context.WithTimeout(t.Context(), streamtest.Deadline)
	defer cancel()
	require.NoError(t, table.EnsureStreams(ctx, js))
	operator, err := state.New(js.Conn())
	require.NoError(t, err)
	now := time.Now()
	h := &Hook{name: "ask", expires: time.Hour, approvals: table.New(js, table.ApprovalStream), now: func() time.Time { return now }}
	ask := func() standing {
		found, err := h.ask(ctx, &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/test", ID: "1"})
		require.NoError(t, err)
		return found
	}
	id := ask().ID
	_, err = operator.Approve(ctx, id, state.Operator{Name: "ada"})
	require.NoError(t, err)
	assert.Equal(t, approvals.Approved, ask().Status)

	now = now.Add(time.Hour)
	assert.Equal(t, approvals.Pending, ask().Status)
	_, err = operator.Approve(ctx, id, state.Operator{Name: "ada"})
	require.ErrorIs(t, err, state.ErrNotFound, "the old id does not answer the new request")
}
