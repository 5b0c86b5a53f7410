package bus

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
)

// Op is a message of the audit stream that is not a decision. It is stored as a
// CloudEvent of type io.hookrail.<kind>.v1 on the subject hookrail.ops.<kind>,
// or for a worker's action on hookrail.ops.action.<id>.
type Op struct {
	// Kind says what Data holds. Readers skip kinds that they do not know.
	Kind string
	ID   string
	Time time.Time
	Data JSON
}

// The kinds of Op.
const (
	// OpAction holds an Action.
	OpAction = "action"
	// OpUnrecorded holds an Unrecorded.
	OpUnrecorded = "unrecorded"
	// OpCheckpoint holds a signed checkpoint of the stream.
	OpCheckpoint = "checkpoint"
)

// Action is something that an operator did.
type Action struct {
	// Action is "approve", "decline", "set_limit", "top_up", "take_back", "clear_memory", "stop" or "resume";
	// or a worker's: "change_config" for another version of the configuration, and "budget_warning" for a budget's warn_at.
	Action string `json:"action"`
	By     string `json:"by"`
	Reason string `json:"reason,omitzero"`

	// The rest says what the action concerns.
	Tenant    string `json:"tenant,omitzero"`
	Agent     string `json:"agent,omitzero"`
	Run       string `json:"run,omitzero"`
	User      string `json:"user,omitzero"`
	Hook      string `json:"hook,omitzero"`
	Interrupt string `json:"interrupt,omitzero"`
	Key       string `json:"key,omitzero"`
	Amount    string `json:"amount,omitzero"`
	// KeyID tells which key is meant, if scrubbing has changed Key.
	KeyID string `json:"key_id,omitzero"`
	// A budget_warning has the share that was reached, and Amount as the use at that time. Reopens is the end of its window, if any.
	Threshold float64   `json:"threshold,omitzero"`
	Limit     string    `json:"limit,omitzero"`
	Unit      string    `json:"unit,omitzero"`
	Reopens   time.Time `json:"reopens,omitzero"`
	// Config is the version now in force, in place of PreviousConfig.
	Config         string `json:"config,omitzero"`
	PreviousConfig string `json:"previous_config,omitzero"`
	// Edited says that the approver changed the arguments.
	Edited bool `json:"edited,omitzero"`
}

// Unrecorded counts a worker's calls, since its last count, that have no record of their own.
type Unrecorded struct {
	Worker string            `json:"worker"`
	Counts []UnrecordedCount `json:"counts"`
	// UncleanSince is set if the worker shared a process with its NATS server, and that
	// ended uncleanly, so that its last records may be missing. It is when the process began.
	UncleanSince time.Time `json:"unclean_since,omitzero"`
}

// UnrecordedCount is one tenant's calls that went unrecorded for one cause.
type UnrecordedCount struct {
	// Tenant is empty where it is not known.
	Tenant string `json:"tenant"`
	// Cause is "overloaded" or "audit_unavailable" for calls denied with that
	// code, "dropped" for calls that were decided while their record was dropped,
	// or "lost" for records that the stream had not acknowledged when the worker ended.
	Cause string `json:"cause"`
	Count int64  `json:"count"`
}

// Encode returns the op as a message for the audit stream, which stores it once per ID.
func (o *Op) Encode() *nats.Msg {
	w := beginCloudEvent(len(o.Data), eventTypePrefix+o.Kind+eventTypeSuffix, workerSource, o.ID)
	w.time("time", o.Time)
	msg := newMessage(Structured, &w, o.Data)
	msg.Subject = opsPrefix + o.Kind
	msg.Header = nats.Header{nats.MsgIdHdr: {o.ID}}
	return msg
}

// DecodeOp reads a message stored under OpsSubjects. A type of another version gives a Kind that no reader knows.
func DecodeOp(text []byte) (*Op, error) {
	var event struct {
		ID   string    `json:"id"`
		Type string    `json:"type"`
		Time time.Time `json:"time"`
		Data JSON      `json:"data"`
	}
	if err := json.Unmarshal(text, &event, allowLoneSurrogates); err != nil {
		return nil, fmt.Errorf("reading an op: %w", withoutContent(err))
	}
	kind := strings.TrimSuffix(strings.TrimPrefix(event.Type, eventTypePrefix), eventTypeSuffix)
	return &Op{Kind: kind, ID: event.ID, Time: event.Time, Data: event.Data}, nil
}
