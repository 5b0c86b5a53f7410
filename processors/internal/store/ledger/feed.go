package ledger

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// feedDepth outlasts many commits by other workers during one batch of this one.
const feedDepth = 1024

// feed brings a busy lane the other workers' commits, which saves it asking for them. What
// it brings is a guess until a write proves it, so a feed that fails costs only time.
type feed struct {
	subscription *nats.Subscription
	commits      chan *nats.Msg
}

// openFeed returns nil if the account has none. A nil feed brings nothing.
func openFeed(conn *nats.Conn, account string) *feed {
	name, isBudget := strings.CutPrefix(account, table.AccountPrefix)
	if !isBudget {
		return nil
	}
	commits := make(chan *nats.Msg, feedDepth)
	subscription, err := conn.ChanSubscribe(table.CommittedPrefix+name, commits)
	if err != nil {
		return nil
	}
	return &feed{subscription, commits}
}

// newerThan returns the last commit so far, if it came after seq.
func (f *feed) newerThan(seq uint64) (uint64, accountRow, bool) {
	var last *nats.Msg
	for f != nil && len(f.commits) > 0 {
		last = <-f.commits
	}
	if last == nil {
		return 0, accountRow{}, false
	}
	stored, _ := strconv.ParseUint(last.Header.Get(jetstream.SequenceHeader), 10, 64)
	if stored <= seq {
		return 0, accountRow{}, false
	}
	a, err := table.Decode[accountRow](last.Data)
	return stored, a, err == nil
}

func (f *feed) close() {
	if f != nil {
		_ = f.subscription.Unsubscribe()
	}
}
