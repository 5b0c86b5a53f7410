package table

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// watchDepth outlasts many commits by other workers during one batch of this one.
const watchDepth = 1024

// Watch brings only budgets' accounts, as the server repeats no other rows.
func (t Table) Watch(subject string) (latest func() Row, stop func()) {
	copies, stop := make(chan *nats.Msg, watchDepth), func() {}
	if name, isRepeated := strings.CutPrefix(subject, AccountPrefix); isRepeated {
		if subscription, err := t.js.Conn().ChanSubscribe(CommittedPrefix+name, copies); err == nil {
			stop = func() { _ = subscription.Unsubscribe() }
		}
	}
	return func() (r Row) {
		for len(copies) > 0 {
			last := <-copies
			seq, _ := strconv.ParseUint(last.Header.Get(jetstream.SequenceHeader), 10, 64)
			r = Row{subject, seq, last.Data}
		}
		return r
	}, stop
}
