// Package approvals defines the stored approval, which the hook and operators both write.
package approvals

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// keyLength is how much of an approval's id names its row. The rest is a
// nonce, so that a request asked anew has another id.
const keyLength = 20

// MaxPreviewBytes bounds a preview, and an edit of one.
const MaxPreviewBytes = 32 << 10

// Status is where an approval stands.
type Status string

// A worker holds the call at any status that it does not know.
const (
	Pending  Status = "pending"
	Approved Status = "approved"
	Declined Status = "declined"
	// Restricted is Pending for an approval with Approvers, so that a version that cannot check them cannot decide it.
	Restricted Status = "restricted"
	// Edited is Approved with an Edit, so that a version that cannot apply it does not let the call go on.
	Edited Status = "edited"
)

// Waits reports whether a person has yet to decide.
func (s Status) Waits() bool { return s == Pending || s == Restricted }

// Grants reports whether the call may go on.
func (s Status) Grants() bool { return s == Approved || s == Edited }

// Row is a stored approval. Package state describes the members that operators see.
type Row struct {
	ID        string    `json:"id"`
	Status    Status    `json:"status"`
	Tenant    string    `json:"tenant"`
	Agent     string    `json:"agent"`
	Hook      string    `json:"hook"`
	Point     bus.Point `json:"point"`
	Name      string    `json:"name"`
	Run       string    `json:"run,omitzero"`
	User      string    `json:"user,omitzero"`
	Message   string    `json:"message,omitzero"`
	Preview   string    `json:"preview"`
	Truncated bool      `json:"truncated,omitzero"`
	Requested time.Time `json:"requested"`
	Expires   time.Time `json:"expires"`
	Approvers []string  `json:"approvers,omitempty"`
	Editable  bool      `json:"editable,omitzero"`
	// Shown and Edit are encrypted.
	Shown []byte `json:"shown,omitempty"`
	// Sent digests the event's content as sent, and Seen as the approver was shown it.
	Sent string `json:"sent"`
	Seen string `json:"seen"`
	// Granted lists the requests that the approval has let through.
	Granted identity.Requests `json:"granted,omitempty"`

	By      string    `json:"by,omitzero"`
	Reason  string    `json:"reason,omitzero"`
	Decided time.Time `json:"decided,omitzero"`
	// Words are Reason with only secrets scrubbed. Operators see them, and agents and records do not.
	Words         string `json:"words,omitzero"`
	Edit          []byte `json:"edit,omitempty"`
	EditedPreview string `json:"edited_preview,omitzero"`
	// Deciding is an answer that counts once the audit stream has it. Decider names the request that gave it.
	Deciding Status `json:"deciding,omitzero"`
	Decider  string `json:"decider,omitzero"`

	// Unknown keeps what a later version has written.
	Unknown jsontext.Value `json:",embed"` //nolint:staticcheck // It knows only the older name of this option.
}

// Life is how long the row is kept from now.
func (r *Row) Life(now time.Time) time.Duration { return max(r.Expires.Sub(now), time.Second) }

// Key names the row of an event's approval under a hook. Each id of that approval starts with it.
func Key(event *bus.Event, hook string) string {
	// An edited call needs approvals of its own.
	hook += event.EditID
	if run := &event.Run; event.ResumeByContent {
		// The run's context is left out, as a resumed call may bring a new login token in it.
		return identity.Digest(event.Tenant, event.Agent, event.Source, identity.Content(event.AsSent()), hook,
			run.ID, run.Session, run.Thread, run.Stream, run.Namespace, run.Project, run.Role, run.Phase, run.User, run.Cwd)[:keyLength]
	}
	return identity.Digest(identity.Of(event), hook)[:keyLength]
}

// Subject takes a key or an id.
func Subject(id string) string { return table.ApprovalPrefix + id[:keyLength] }
