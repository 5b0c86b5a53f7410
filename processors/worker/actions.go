package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// storeActionFor is within the time for which the stream drops an entry that is sent twice.
	storeActionFor = 90 * time.Second
	// A warning that finds the queue full is left to its key's next call.
	warningQueue = 4096
	// Past this, the warnings that were sent are forgotten, and the stream refuses them once more.
	maxSentWarnings = 1 << 16
)

func (w *Worker) encodeAction(id string, action bus.Action) *nats.Msg {
	action.By = "worker " + w.id
	data, _ := json.Marshal(action, jsontext.AllowInvalidUTF8(true)) // Nothing else can fail.
	msg := (&bus.Op{Kind: bus.OpAction, ID: id, Time: time.Now(), Data: data}).Encode()
	// Workers may not publish to the subject of operators' actions.
	msg.Subject += "." + id
	return msg
}

// storeAction does without the recorder, which would send an action for ever to a server whose permissions forbid it.
func (w *Worker) storeAction(ctx context.Context, msg *nats.Msg) error {
	return table.RetryFor(ctx, storeActionFor, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, table.TryTimeout)
		defer cancel()
		_, err := w.js.PublishMsg(ctx, msg)
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
			return nil // Its subject has an entry already.
		}
		return table.Unavailable(bus.AuditStream, err)
	})
}

func (w *Worker) announceConfig(ctx context.Context, previous, now string) {
	if previous == "" || previous == now {
		return
	}
	msg := w.encodeAction(nuid.Next(), bus.Action{Action: "change_config", Config: now, PreviousConfig: previous})
	w.background.Go(func() {
		if err := w.storeAction(ctx, msg); err != nil {
			w.logger.Error("the change of configuration is not in the audit stream; workers must be allowed to publish to hookrail.ops.action.*", "config", now, "error", err)
		}
	})
}

// warnings are the budgets' warnings that this worker has sent.
type warnings struct {
	unconfirmed chan *nats.Msg
	mu          sync.Mutex
	sent        map[string]bool
}

// announceWarning sends a warning once from this worker. It has a subject of its own,
// which must be empty, so the stream stores only the first that any worker sends.
func (w *Worker) announceWarning(warning ledger.Warning) {
	s := &w.warnings
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent[warning.ID] || len(s.unconfirmed) == cap(s.unconfirmed) {
		return
	}
	if len(s.sent) >= maxSentWarnings {
		clear(s.sent)
	}
	s.sent[warning.ID] = true
	msg := w.encodeAction(warning.ID, describeWarning(warning))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	// Like a record, it leaves ahead of the reply on the same connection. confirmWarnings covers an error.
	_ = w.conn.PublishMsg(msg)
	s.unconfirmed <- msg
}

func (w *Worker) confirmWarnings(ctx context.Context) {
	for s := &w.warnings; ; {
		select {
		case <-ctx.Done():
			return
		case msg := <-s.unconfirmed:
			if err := w.storeAction(ctx, msg); err != nil && ctx.Err() == nil {
				w.logger.Error("a budget's warning is not in the audit stream; workers must be allowed to publish to hookrail.ops.action.*", "error", err)
				s.mu.Lock()
				delete(s.sent, msg.Header.Get(nats.MsgIdHdr))
				s.mu.Unlock()
			}
		}
	}
}

func describeWarning(warning ledger.Warning) bus.Action {
	a := warning.Account
	action := bus.Action{
		Action: "budget_warning", Tenant: a.Tenant, Hook: a.Hook, Key: detect.ScrubKey(a.Key), Threshold: warning.Threshold,
		Amount: a.Unit.Format(a.Used), Limit: a.Unit.Format(a.Ceiling()), Unit: string(a.Unit), Reopens: a.Reopens(),
	}
	if action.Key != a.Key {
		action.KeyID = a.ID()
	}
	action.Reason = fmt.Sprintf("Budget %s has reached %.6g%% of its limit of %s.", a.Hook, 100*warning.Threshold, a.Unit.Describe(a.Ceiling()))
	return action
}
