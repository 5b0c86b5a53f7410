package observers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

func paused(id string) *bus.Record {
	r := call("acme", bus.BeforeTool, "refund")
	r.Verdict, r.Interrupt = bus.Handled, &bus.Interrupt{Kind: bus.InterruptApproval, ID: id}
	return r
}

func TestAPauseIsAnnouncedOnceThroughARestart(t *testing.T) {
	server, sink, archive := startServer(t), &memory{size: 1}, &memory{size: 1}
	all := []Observer{{Name: "chat", Sink: sink, FirstPauseOnly: true, FromStart: true}, {Name: "archive", Sink: archive, FromStart: true}}
	g := startGroup(t, server, all...)
	server.Store(paused("a"), paused("a"), paused("b"))
	sink.through(server, 3)
	g.Close()
	server.Store(paused("a"), paused("c"), paused("b"), paused("c"), paused("d"))
	startGroup(t, server, all...)
	assert.Equal(t, []string{"w-1", "w-3", "w-5", "w-8"}, sink.through(server, 8))
	assert.Equal(t, ids(1, 8), archive.through(server, 8))
}

func TestAnObserverKeepsItsPlaceWhenItTakesUpActions(t *testing.T) {
	server, sink := startServer(t), &memory{size: 1}
	act := func(id, action, tenant string) {
		op := bus.Op{Kind: bus.OpAction, ID: id, Time: time.Now(), Data: bus.JSON(`{"action":"` + action + `","by":"ada","tenant":"` + tenant + `"}`)}
		server.StoreText(op.Encode().Subject, string(op.Encode().Data))
	}
	o := Observer{Name: "o", Sink: sink, FromStart: true, Selector: processors.Selector{Tenants: []string{"acme"}}}
	g := startGroup(t, server, o)
	act("unasked", "approve", "acme")
	server.Store(calls(1)...)
	sink.through(server, 1)
	g.Close()

	o.Actions = []string{"approve", "st*"}
	act("approved", "approve", "acme")
	act("another tenant's", "approve", "globex")
	act("another kind", "top_up", "acme")
	act("stopped", "stop", "acme")
	server.Store(calls(1)...)
	startGroup(t, server, o)
	assert.Equal(t, []string{"w-1", "approved", "stopped", "w-2"}, sink.through(server, 2))
}
