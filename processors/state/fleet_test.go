package state_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooks/approval"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
	"github.com/hookrail/hookrail/processors/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ada = state.Operator{Name: "ada", Reason: "checked"}

// fleet is a server, a clock that tests move, and the parts of a worker that operators act on.
type fleet struct {
	*testing.T
	server *streamtest.Server
	js     jetstream.JetStream
	clock  atomic.Int64
	budget ledger.Budget
}

func newFleet(t *testing.T) *fleet {
	server := streamtest.Start(t, 0)
	f := &fleet{T: t, server: server, js: server.JS}
	f.clock.Store(time.Now().UnixNano())
	f.budget = ledger.Budget{Hook: "spend", Unit: ledger.Tokens, Window: ledger.Day, HoldFor: time.Minute}
	require.NoError(t, f.watcher().Declare(t.Context(), []*ledger.Budget{&f.budget}))
	return f
}

func (f *fleet) now() time.Time { return time.Unix(0, f.clock.Load()) }

func (f *fleet) operator() *state.Store { return state.NewWithClock(f.server.Connect(), f.now) }

func (f *fleet) watcher() *control.Watcher {
	w := control.New(f.server.Connect())
	f.Cleanup(w.Close)
	require.NoError(f, w.Start(f.Context(), slog.New(slog.DiscardHandler)))
	return w
}

// patient outlasts a loaded machine.
func (f *fleet) patient() context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), streamtest.Deadline)
	f.Cleanup(cancel)
	return ctx
}

func (f *fleet) admits(key string, tokens int64) bool {
	accounts := ledger.New(table.New(f.js, table.LedgerStream), f.now)
	defer accounts.Close(f.Context())
	event := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeModel, Source: "/test", ID: "1"}
	_, refusal, err := accounts.Reserve(f.patient(), event, ledger.Claim{Budget: &f.budget, Key: key, Usage: bus.Usage{InputTokens: tokens}})
	require.NoError(f, err)
	return refusal == nil
}

// ask sends the same refund through an approval hook each time.
func (f *fleet) ask() processors.Outcome {
	hook, err := approval.New(approval.Config{Expires: time.Hour}, "ask", false, hooktype.State{Now: time.Now, Approvals: table.New(f.js, table.ApprovalStream)})
	assert.NoError(f, err)
	event := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/test", ID: "urn:uuid:1"}
	event.Tool = bus.Tool{Name: "pay.refund", Args: bus.JSON(`{"to":"bo@example.org","amount":12.0}`)}
	outcome, err := hook.Run(f.patient(), event)
	assert.NoError(f, err)
	return outcome
}

func (f *fleet) actions() (actions []bus.Action) {
	stream, err := f.js.Stream(f.Context(), bus.AuditStream)
	require.NoError(f, err)
	for seq := range stream.CachedInfo().State.LastSeq {
		msg, err := stream.GetMsg(f.Context(), seq+1)
		require.NoError(f, err)
		op, err := bus.DecodeOp(msg.Data)
		require.NoError(f, err)
		require.Equal(f, bus.OpAction, op.Kind)
		actions = append(actions, bus.Action{})
		require.NoError(f, json.Unmarshal(op.Data, &actions[seq]))
	}
	return actions
}
