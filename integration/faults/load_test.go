//go:build e2e

package faults

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

const (
	callers        = 96
	callsPerSecond = 1000
	callTimeout    = 3 * time.Second
	address        = "bo@example.org"
	// A tenth of the calls spend, so in each tenant a user asks for two to four times its limit.
	callsPerUser = 60 * budgetLimit
)

// exchange is one event and what its agent saw.
type exchange struct {
	event    *bus.Event
	decision bus.Decision
	started  time.Time
	took     time.Duration
}

// load makes calls at a steady rate until it is stopped.
type load struct {
	t *testing.T
	// gate holds calls back while it is locked.
	gate sync.RWMutex
	// made counts all calls. The others count those that went on, were let spend, took a retry's time, or could not be recorded.
	made, allowed, spent, slow, unauditable atomic.Int64

	cancel  context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	calls   []exchange
}

func startLoad(t *testing.T, seed uint64, as func(user string) bus.Connection) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{t: t, cancel: cancel}
	pace := rate.NewLimiter(callsPerSecond, callers)
	var next atomic.Uint64
	users := []string{"acme.support-bot", "acme.billing-bot", "globex.support-bot"}
	for _, user := range users {
		tenant, agent, _ := strings.Cut(user, ".")
		client, err := agentclient.Connect(as(user), agentclient.Options{Tenant: tenant, Agent: agent, Timeout: callTimeout})
		require.NoError(t, err)
		t.Cleanup(func() { l.stop(); _ = client.Close(context.Background()) })
		for range callers / len(users) {
			l.running.Go(func() {
				for pace.Wait(ctx) == nil {
					event := newEvent(seed, next.Add(1))
					event.Tenant, event.Agent = tenant, agent
					l.make(client, event)
				}
			})
		}
	}
	return l
}

func newEvent(seed, number uint64) *bus.Event {
	e := &bus.Event{ID: strconv.FormatUint(number, 10), Point: bus.BeforeTool}
	e.CallID = e.ID
	random := rand.New(rand.NewPCG(seed, number))
	switch random.IntN(10) {
	case 0:
		e.Tool.Name = "format_disk"
	case 1:
		e.Tool.Name, e.Run.User = "spend", "u-"+strconv.FormatUint(number/callsPerUser, 10)
	case 2, 3:
		e.Point, e.Model.Name = bus.AfterModel, "m"
		e.Result = bus.Result{Output: bus.String("Write to " + address), Usage: &bus.Usage{InputTokens: 1 + random.Int64N(1000)}}
	default:
		e.Tool.Name = "read"
	}
	return e
}

func (l *load) make(client *agentclient.Client, event *bus.Event) {
	l.gate.RLock()
	defer l.gate.RUnlock()
	started := time.Now()
	c := exchange{event, client.Decide(context.Background(), event), started, time.Since(started)}
	l.made.Add(1)
	if c.took >= callTimeout/4 {
		l.slow.Add(1)
	}
	if c.decision.Verdict == bus.Continue {
		l.allowed.Add(1)
		if event.Tool.Name == "spend" {
			l.spent.Add(1)
		}
	}
	if c.decision.Code == bus.CodeAuditUnavailable {
		l.unauditable.Add(1)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
}

// awaitMore waits for one of the load's counts to grow. It fails only if the count stands still.
func (l *load) awaitMore(count *atomic.Int64, more int64) {
	l.t.Helper()
	goal := count.Load() + more
	for now := count.Load(); now < goal; now = count.Load() {
		await(l.t, "calls", func(context.Context) bool { return count.Load() > now })
	}
}

func (l *load) stop() []exchange {
	l.cancel()
	l.running.Wait()
	return l.calls
}
