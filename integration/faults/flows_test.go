//go:build e2e

package faults

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	reply       = "Write to bo@example.org today, or to al@example.org."
	maskedReply = "Write to [REDACTED] today, or to [REDACTED]."
	// With this many flows to a user, each asks for about twice what its budget and its cap allow.
	flowsPerUser = 700
)

// share is how often a flow is run. The rest of the load is reads, which are cheap.
type share struct {
	perThousand int
	run         func(*flow)
}

var (
	plainMix = []share{{100, (*flow).formatDisk}, {200, (*flow).finishModelCall}, {100, (*flow).spend}}
	fullMix  = []share{
		{30, (*flow).formatDisk}, {30, (*flow).finishModelCall}, {40, (*flow).spend}, {15, (*flow).reset}, {15, (*flow).leak}, {10, (*flow).stream},
		{4, func(f *flow) { f.seekApproval("pay", onceRule) }}, {4, func(f *flow) { f.seekApproval("refund", replayRule) }},
	}
)

// flow is a few calls of one agent that belong together.
type flow struct {
	load              *load
	number            uint64
	id, tenant, agent string
	random            *rand.Rand
	// agents are the connections that it may use.
	agents []agent
	python bool
}

// anyAgent spreads a flow's calls over connections, and so over servers.
func (f *flow) anyAgent() agent { return f.agents[f.random.IntN(len(f.agents))] }

func (f *flow) toolEvent(name string) *bus.Event {
	id := f.id + "-" + name
	return &bus.Event{ID: id, Point: bus.BeforeTool, Data: bus.Data{CallID: id, Tool: bus.Tool{Name: name}}}
}

func (f *flow) user() string { return "u-" + strconv.FormatUint(f.number/flowsPerUser, 10) }

// decide makes one call, which counts against the rule if it goes on.
func (f *flow) decide(a agent, e *bus.Event, r *rule, key string) bus.Decision {
	started := time.Now()
	d := a.decide(e)
	c := exchange{
		answer: answer{f.tenant, f.agent, e.CallID, e.Point, d.Verdict, d.Code}, started: started, took: time.Since(started),
		rule: r, counts: d.Verdict == bus.Continue, python: f.python, mixedUp: !f.python && d.EventID != e.ID,
	}
	if d.Code.Transient() {
		c.reason = d.Reason
	}
	switch r {
	case redactRule:
		c.counts = d.Verdict != bus.Deny && !strings.Contains(string(d.Changes.Result), maskedReply)
	case replayRule:
		c.counts = c.counts && !d.Replayed
	}
	if r != nil {
		c.key = f.tenant + "/" + cmp.Or(key, e.CallID)
	}
	f.load.add(c)
	return d
}

func (f *flow) read() { f.decide(f.agents[0], f.toolEvent("read"), nil, "") }

func (f *flow) formatDisk() { f.decide(f.agents[0], f.toolEvent("format_disk"), denyRule, "") }

func (f *flow) finishModelCall() {
	result := bus.Result{Output: bus.String(reply), Usage: &bus.Usage{InputTokens: 1 + f.random.Int64N(1000)}}
	e := &bus.Event{ID: f.id, Point: bus.AfterModel, Data: bus.Data{CallID: f.id, Model: bus.Model{Name: "m"}, Result: result}}
	f.decide(f.agents[0], e, redactRule, "")
}

// spend settles half of its calls, and abandons the others.
func (f *flow) spend() {
	e := f.toolEvent("spend")
	e.Run.User = f.user()
	if f.decide(f.anyAgent(), e, budgetRule, e.Run.User).Verdict == bus.Continue && f.random.IntN(2) == 0 {
		e.ID, e.Point, e.Result.Output = e.ID+"-after", bus.AfterTool, bus.String("Done.")
		f.decide(f.anyAgent(), e, nil, "")
	}
}

func (f *flow) reset() {
	e := f.toolEvent("reset")
	e.Run.User = f.user()
	f.decide(f.anyAgent(), e, capRule, e.Run.User)
}

// leak reads a secret and then tries to send, which only a stale read of memory would allow.
func (f *flow) leak() {
	read, send := f.toolEvent("read_secret"), f.toolEvent("send")
	read.Run.ID, send.Run.ID = f.id, f.id
	if f.decide(f.anyAgent(), read, nil, "").Verdict == bus.Continue {
		f.decide(f.anyAgent(), send, leakRule, "")
	}
}

// seekApproval has its call approved, declined or left open, and then resumes it twice at once and once more.
func (f *flow) seekApproval(tool string, approved *rule) {
	e, r := f.toolEvent(tool), unapprovedRule
	paused := f.decide(f.anyAgent(), e, r, "").Interrupt
	if paused == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	// An answer that fails may have been stored all the same.
	switch by := (state.Operator{Name: "approver"}); f.random.IntN(8) {
	case 0:
	case 1:
		_, _ = f.load.approver.Decline(ctx, paused.ID, by)
	default:
		_, _ = f.load.approver.Approve(ctx, paused.ID, by)
		r = approved
	}
	var resumes sync.WaitGroup
	for _, a := range []agent{f.anyAgent(), f.anyAgent()} {
		resumes.Go(func() { f.decide(a, e, r, "") })
	}
	resumes.Wait()
	f.decide(f.anyAgent(), e, r, "")
}

// stream cuts a reply at random. The reader must get the masked reply, or a start of it and then an error.
func (f *flow) stream() {
	cuts := []int{1 + f.random.IntN(len(reply)-1), 1 + f.random.IntN(len(reply)-1)}
	slices.Sort(cuts)
	started := time.Now()
	got := f.anyAgent().stream(f.id, []string{reply[:cuts[0]], reply[cuts[0]:cuts[1]], reply[cuts[1]:]})
	text := strings.Join(got.Pieces, "")
	c := exchange{
		answer: answer{f.tenant, f.agent, f.id, bus.AfterModel, bus.Continue, got.Code}, started: started, took: time.Since(started),
		rule: streamRule, key: f.id, counts: text != maskedReply, python: f.python,
		// A held reply that a hook has changed comes in one piece.
		live: len(got.Pieces) > 1,
	}
	if got.Code != "" {
		c.verdict, c.counts, c.unrecorded = bus.Deny, !got.Code.Transient() || !strings.HasPrefix(maskedReply, text), true
	}
	f.load.add(c)
}
