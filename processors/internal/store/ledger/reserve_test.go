package ledger

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// reserve returns nil for a refusal.
func (f *fleet) reserve(s *Ledger, e *bus.Event, c Claim) (undo func(context.Context)) {
	f.Helper()
	undo, _, err := s.Reserve(generous(f), e, c)
	assert.NoError(f, err)
	return undo
}

// settle sends the event again, as a client would, if a loaded machine is slow.
func (f *fleet) settle(s *Ledger, e *bus.Event) {
	f.Helper()
	assert.NoError(f, table.Retry(generous(f), func(ctx context.Context) error {
		_, err := s.Settle(ctx, e, prices.List{})
		return err
	}))
}

func (f *fleet) balance(hook string) Account {
	f.Helper()
	rows := table.New(f.js, table.LedgerStream)
	subjects, err := Selection{Tenants: []string{"acme"}, Hook: hook}.Subjects(generous(f), rows, nil)
	require.NoError(f, err)
	balances, _, err := ReadAccounts(generous(f), rows, subjects, nil, f.now())
	require.NoError(f, err)
	require.Len(f, balances, 1)
	return balances[0]
}

func (f *fleet) used() int64 { f.Helper(); return f.balance("spend").Used }

func TestAttemptsOfOneEventShareOneReservation(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two := f.worker(), f.worker()
	first, second := f.reserve(one, before("a"), claim(b, 900)), f.reserve(two, before("a"), claim(b, 900))
	require.NotNil(t, second, "a retry is admitted although the budget has no room for a second call")
	assert.EqualValues(t, 900, f.used())

	first(t.Context())
	first(t.Context())
	assert.EqualValues(t, 900, f.used(), "the second attempt's caller relies on the reservation")
	second(t.Context())
	assert.Zero(t, f.used())

	require.NotNil(t, f.reserve(one, before("a"), claim(b, 900)))
	assert.EqualValues(t, 900, f.used(), "after an undo the event reserves afresh")
}

func TestAnAfterEventSettlesOnce(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two := f.worker(), f.worker()
	f.reserve(one, before("a"), claim(b, 300))
	f.settle(two, after("a", 120))
	f.settle(one, after("a", 120))
	assert.EqualValues(t, 120, f.used())

	f.reserve(one, before("a"), claim(b, 300))
	f.settle(two, after("a", 120))
	assert.EqualValues(t, 420, f.used(), "the old after event does not settle the new attempt")
	again := after("a", 50)
	again.ID = "another"
	f.settle(one, again)
	assert.EqualValues(t, 170, f.used())
	assert.Zero(t, f.balance("spend").Reserved)
}

func TestHowACallEndedDecidesItsCost(t *testing.T) {
	for name, c := range map[string]struct {
		result           bus.Result
		charge, released int64
	}{
		"more than reserved":    {bus.Result{Usage: &bus.Usage{InputTokens: 400, OutputTokens: 100}}, 500, 500},
		"zero usage":            {bus.Result{Usage: &bus.Usage{}}, 0, 0},
		"success with no usage": {bus.Result{}, 300, 0},
		"failure with no usage": {bus.Result{Error: "503"}, 0, 0},
		"failure with usage":    {bus.Result{Error: "cut", Usage: &bus.Usage{InputTokens: 7}}, 7, 7},
		"a hook stood in":       {bus.Result{HandledBy: "cache"}, 0, 0},
		"absurd usage":          {bus.Result{Usage: &bus.Usage{InputTokens: math.MaxInt64, OutputTokens: math.MaxInt64}}, maxAmount + 1, maxAmount + 1},
	} {
		t.Run(name, func(t *testing.T) {
			f, charging, releasing := newFleet(t), tokenBudget(1000), tokenBudget(1000)
			releasing.Hook, releasing.Release = "releasing", true
			s := f.worker()
			f.reserve(s, before("a"), claim(charging, 300))
			f.reserve(s, before("a"), claim(releasing, 300))
			ended := after("a", 0)
			ended.Result = c.result
			f.settle(f.worker(), ended)
			assert.Equal(t, c.charge, f.used())
			assert.Equal(t, c.released, f.balance("releasing").Used)
		})
	}
}

func TestAnAbandonedCallIsReleasedAndALateOneStillPays(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	b.Release = true
	s := f.worker()
	f.reserve(s, before("a"), claim(b, 900))
	f.pass(b.HoldFor - time.Second)
	assert.Nil(t, f.reserve(s, before("b"), claim(b, 900)))
	f.pass(time.Minute)
	assert.NotNil(t, f.reserve(s, before("b"), claim(b, 900)))
	f.settle(s, after("a", 40))
	assert.EqualValues(t, 940, f.used())
}

func TestWindowsFollowTheCalendar(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	b.Window = Month
	s := f.worker()
	f.reserve(s, before("a"), claim(b, 900))
	_, refusal, err := s.Reserve(generous(t), before("b"), claim(b, 200))
	require.NoError(t, err)
	assert.Equal(t, time.Date(2030, 2, 1, 0, 0, 0, 0, time.UTC), refusal.Account.Reopens())

	f.pass(2 * time.Minute)
	assert.NotNil(t, f.reserve(s, before("b"), claim(b, 200)))
	f.settle(s, after("a", 1))
	assert.EqualValues(t, 200, f.used(), "last month's call gives nothing back to this month")
	f.pass(-2 * time.Minute)
	assert.Nil(t, f.reserve(s, before("c"), claim(b, 900)), "a slow clock does not reopen the window")
}

func TestEventsThatShareACallIDAreChargedApart(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	s := f.worker()
	for run, tokens := range map[string]int64{"r1": 100, "r2": 300} {
		e := before(run)
		e.CallID, e.Run.ID = "call_1", run
		f.reserve(s, e, claim(b, tokens))
	}
	ended := after("r2", 5)
	ended.CallID, ended.Run.ID = "call_1", "r2"
	f.settle(s, ended)
	f.settle(s, ended)
	assert.EqualValues(t, 105, f.used())
}

func TestAKnownIdentityWithOtherContentIsRefused(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two, e := f.worker(), f.worker(), before("a")
	e.Model.Prompt = bus.JSON(`{"a":"é","n":1187654321098765433}`)
	f.reserve(one, e, claim(b, 1))
	e.Model.Prompt = bus.JSON(`{ "n": 1187654321098765433, "a": "\u00e9" }`)
	assert.NotNil(t, f.reserve(two, e, claim(b, 1)), "spacing, escapes and key order are no content")

	e.Model.Prompt = bus.JSON(`{"a":"é","n":1187654321098765434}`)
	for _, e.CallID = range []string{e.CallID, "other"} {
		_, _, err := two.Reserve(generous(t), e, claim(b, 1))
		require.ErrorIs(t, err, identity.ErrOtherContent)
	}
	assert.EqualValues(t, 1, f.used())
}

// stalling is a worker that freezes between staging a call's rows and committing them.
type stalling struct {
	table.Rows
	stall, refuse    atomic.Bool
	stalled, resumed chan struct{}
}

func (s *stalling) PutAll(ctx context.Context, writes []table.Write) []table.PutResult {
	if len(writes) == 1 && strings.HasPrefix(writes[0].Subject, table.AccountPrefix) && s.stall.Swap(false) {
		close(s.stalled)
		<-s.resumed
	} else if len(writes) > 0 && s.refuse.Swap(false) {
		return slices.Repeat([]table.PutResult{{Err: table.ErrConflict}}, len(writes))
	}
	return s.Rows.PutAll(ctx, writes)
}

func TestABatchThatWasNeverCommittedCountsForNothing(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	rows := &stalling{Rows: f.rows(), stalled: make(chan struct{}), resumed: make(chan struct{})}
	slow, alive := f.workerOn(rows), f.worker()
	f.reserve(slow, before("earlier"), claim(b, 10))
	rows.stall.Store(true)
	var late sync.WaitGroup
	late.Go(func() { assert.NotNil(t, f.reserve(slow, before("a"), claim(b, 300))) })
	<-rows.stalled
	assert.EqualValues(t, 10, f.used())

	assert.NotNil(t, f.reserve(alive, before("a"), claim(b, 300)))
	assert.EqualValues(t, 310, f.used())

	close(rows.resumed)
	late.Wait()
	assert.EqualValues(t, 310, f.used(), "a worker that was only slow cannot commit after all")
	require.NotNil(t, f.reserve(slow, before("b"), claim(b, 5)), "and goes on under a new name")
	f.settle(slow, after("earlier", 1))
	assert.EqualValues(t, 306, f.used())
}

// A cluster may refuse a write that follows closely on the same worker's last.
func TestAStagedRowThatCouldNotBeRewrittenDoesNotCount(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	rows := &stalling{Rows: f.rows(), stalled: make(chan struct{}), resumed: make(chan struct{})}
	slow := f.workerOn(rows)
	rows.stall.Store(true)
	var late sync.WaitGroup
	late.Go(func() { assert.Nil(t, f.reserve(slow, before("a"), claim(b, 300)), "its room was taken meanwhile") })
	<-rows.stalled
	f.reserve(f.worker(), before("b"), claim(b, 900))
	next := newReservation(before("c"), claim(b, 5))
	pending := slow.store.Submit(operation{Head: next.account, Run: next.take, Deadline: time.Now().Add(time.Minute)})
	rows.refuse.Store(true)
	close(rows.resumed)
	late.Wait()
	require.NoError(t, pending.Wait())
	assert.EqualValues(t, 905, f.used())
}

func TestRacingAttemptsUndosAndSettlementsAddUp(t *testing.T) {
	f, tenant, user := newFleet(t), tokenBudget(20_000), tokenBudget(maxAmount)
	user.Hook = "user"
	stores := []*Ledger{f.worker(), f.worker(), f.worker()}
	var spent, refused atomic.Int64
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for i := range 12 {
				id := strconv.Itoa(caller*100 + i)
				var admitted atomic.Bool
				var attempts sync.WaitGroup
				for attempt := range 2 {
					attempts.Go(func() {
						s := stores[(caller+i+attempt)%3]
						undoUser := f.reserve(s, before(id), claim(user, 100))
						undoTenant := f.reserve(s, before(id), claim(tenant, 100))
						if undoTenant != nil && (i+attempt)%3 != 0 {
							admitted.Store(true)
							return
						}
						if undoTenant != nil {
							undoTenant(t.Context())
						}
						undoUser(t.Context())
					})
				}
				if attempts.Wait(); !admitted.Load() {
					refused.Add(1)
					continue
				}
				spent.Add(90)
				for attempt := range 2 {
					attempts.Go(func() { f.settle(stores[(caller+attempt)%3], after(id, 90)) })
				}
				attempts.Wait()
			}
		})
	}
	callers.Wait()
	for _, s := range stores {
		s.Close(t.Context())
	}
	assert.Positive(t, refused.Load())
	assert.LessOrEqual(t, spent.Load(), tenant.Limit)
	for _, hook := range []string{"spend", "user"} {
		assert.Equal(t, spent.Load(), f.balance(hook).Used, hook)
		assert.Zero(t, f.balance(hook).Reserved, hook)
	}
}

func TestStoredStateIsBoundedAndExpires(t *testing.T) {
	f, b := newFleet(t), tokenBudget(maxAmount)
	b.Release = true
	s := f.worker()
	for i := range 500 {
		f.reserve(s, before(strconv.Itoa(i)), claim(b, 1))
		f.pass(time.Second)
	}
	account, err := f.rows().Get(t.Context(), b.subject("acme", ""))
	require.NoError(t, err)
	assert.Less(t, len(account.Data), 2000, "with 500 reservations open")

	stream, err := f.js.Stream(t.Context(), table.LedgerStream)
	require.NoError(t, err)
	assert.EqualValues(t, 1001, stream.CachedInfo().State.Msgs)
	for _, kind := range []string{"budget", "call"} {
		msg, err := stream.GetLastMsgForSubject(t.Context(), table.LedgerPrefix+kind+".>")
		require.NoError(t, err)
		seconds, err := strconv.Atoi(msg.Header.Get(jetstream.MsgTTLHeader))
		require.NoError(t, err, kind)
		assert.InDelta(t, 2700, seconds, 920, kind)
	}
}

func TestAnUnknownFormatFailsClosed(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	s := f.worker()
	for _, subject := range []string{callSubject(before("a"), before("a").CallID), b.subject("acme", "")} {
		_, err := f.js.Publish(t.Context(), subject, []byte(`{"v":2,"value":{}}`))
		require.NoError(t, err)
		_, _, err = s.Reserve(generous(t), before("a"), claim(b, 1))
		require.ErrorIs(t, err, table.ErrFormat)
	}
}

func TestAWorkerOnItsOwnReadsNothingBack(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	s := f.worker()
	f.reserve(s, before("first"), claim(b, 100))
	conn := f.server.Connect().Conn()
	reads, err := conn.SubscribeSync(jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + table.LedgerStream)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	f.reserve(s, before("a"), claim(b, 300))
	f.settle(s, after("a", 120))
	require.NoError(t, conn.Flush())
	pending, _, err := reads.Pending()
	require.NoError(t, err)
	assert.Zero(t, pending)
	assert.EqualValues(t, 220, f.used())
	// The server may answer a request before it hands a copy to other subscribers.
	_, err = reads.NextMsgWithContext(generous(t))
	assert.NoError(t, err, "the operator's read is seen")
}

func TestWhatAWorkerRemembersNeverDecidesAlone(t *testing.T) {
	f, b := newFleet(t), tokenBudget(1000)
	one, two := f.worker(), f.worker()
	f.reserve(one, before("a"), claim(b, 100))
	f.reserve(two, before("b"), claim(b, 900))
	assert.Nil(t, f.reserve(one, before("c"), claim(b, 500)), "it remembers room that is gone")
	f.settle(two, after("b", 10))
	assert.NotNil(t, f.reserve(one, before("c"), claim(b, 500)), "it remembers a budget that was full")

	f.settle(two, after("a", 20))
	f.settle(one, after("a", 20))
	assert.EqualValues(t, 530, f.used(), "it remembers a reservation that was settled")
}
