package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

const (
	statusSubject = "hookrail.status.workers"
	// Nothing says how many workers there are, so List stops when they go quiet.
	firstAnswerTimeout = 2 * time.Second
	nextAnswerTimeout  = 300 * time.Millisecond
)

// Status is what a worker says of itself.
type Status struct {
	// ID is the worker's name in its records. It is new at each start.
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`

	// Config is the version in force. ReloadError says why a changed file was refused.
	Config string `json:"config"`
	// Variables differs between workers that filled in ${VAR} differently. No value can be worked out from it.
	Variables   string `json:"variables,omitzero"`
	ReloadError string `json:"reload_error,omitzero"`
	AuditMode   string `json:"audit_mode"`
	// Hooks is left out, and HooksOmitted set, if the list would not fit one message.
	Hooks        []processors.HookInfo `json:"hooks"`
	HooksOmitted bool                  `json:"hooks_omitted,omitzero"`

	Concurrency int `json:"concurrency"`
	Running     int `json:"running"`
	Queued      int `json:"queued"`
	// Decided and Shed count calls since the start.
	Decided int64 `json:"decided"`
	Shed    int64 `json:"shed"`
	// AuditBacklog counts the records that the stream has not yet acknowledged.
	AuditBacklog int  `json:"audit_backlog"`
	Draining     bool `json:"draining,omitzero"`
	// UnreadableRows counts the stored stops and budgets that the worker cannot read. Unreadable has the first ten subjects.
	UnreadableRows int      `json:"unreadable_rows,omitzero"`
	Unreadable     []string `json:"unreadable,omitzero"`
	// StorageFree is the bytes that the NATS server can still store. Only a worker in one process with it knows that.
	StorageFree *uint64 `json:"storage_free,omitzero"`
}

// Status returns the worker's state now.
func (w *Worker) Status() Status {
	active := w.active.Load()
	host, _ := os.Hostname()
	s := Status{
		ID: w.id, Host: host, PID: os.Getpid(), Started: w.started.UTC(),
		Config: active.Version, Variables: active.variables, AuditMode: cmp.Or(active.Audit.Mode, "async"), Hooks: active.Hooks,
		Concurrency: w.options.Concurrency, Decided: w.decided.Load(), Shed: w.shed.Load(),
		AuditBacklog: w.writer.Backlog(), Draining: w.draining.Load(),
	}
	unreadable := w.control.Unreadable()
	s.UnreadableRows, s.Unreadable = len(unreadable), unreadable[:min(len(unreadable), 10)]
	s.Running, s.Queued = w.pool.Load()
	if w.options.StorageFree != nil {
		s.StorageFree = new(w.options.StorageFree())
	}
	if text := w.reloadError.Load(); text != nil {
		s.ReloadError = *text
	}
	return s
}

func (w *Worker) answerStatus(msg *nats.Msg) {
	if !bus.IsInbox(msg.Reply) {
		return
	}
	status := w.Status()
	text, err := json.Marshal(status)
	if err != nil || int64(len(text)) > w.conn.MaxPayload() {
		status.Hooks, status.HooksOmitted = nil, true
		text, _ = json.Marshal(status)
	}
	w.reply(msg, &nats.Msg{Data: text})
}

// List asks every live worker for its status, and returns them oldest first.
func List(ctx context.Context, conn *nats.Conn) ([]Status, error) {
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := cmp.Or(conn.PublishRequest(statusSubject, sub.Subject, nil), conn.Flush()); err != nil {
		return nil, fmt.Errorf("asking the workers: %w", err)
	}
	workers := []Status{}
	for timeout := firstAnswerTimeout; ; timeout = nextAnswerTimeout {
		wait, cancel := context.WithTimeout(ctx, timeout)
		msg, err := sub.NextMsgWithContext(wait)
		cancel()
		if err != nil {
			break
		}
		var status Status
		if json.Unmarshal(msg.Data, &status) == nil {
			workers = append(workers, status)
		}
	}
	if err := conn.LastError(); len(workers) == 0 && errors.Is(err, nats.ErrPermissionViolation) {
		return nil, err
	}
	slices.SortFunc(workers, func(a, b Status) int { return a.Started.Compare(b.Started) })
	return workers, ctx.Err()
}
