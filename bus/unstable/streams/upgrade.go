package streams

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Change is one setting of a stream. From is empty for a new stream.
type Change struct {
	Setting string `json:"setting"`
	From    string `json:"from,omitzero"`
	To      string `json:"to"`
	// required is set if no service may start before the change is made.
	required bool
}

// Upgrade gives a stream the settings that Hookrail relies on, and leaves the operator's own, such as its size and placement.
func Upgrade(have *jetstream.StreamConfig, wanted jetstream.StreamConfig) (changes []Change) {
	missing := slices.DeleteFunc(slices.Clone(wanted.Subjects), func(subject string) bool { return slices.Contains(have.Subjects, subject) })
	if len(missing) > 0 {
		all := slices.Concat(have.Subjects, missing)
		changes = append(changes, Change{"subjects", strings.Join(have.Subjects, " "), strings.Join(all, " "), true})
		have.Subjects = all
	}
	if wanted.RePublish != nil && (have.RePublish == nil || *have.RePublish != *wanted.RePublish) {
		from := "none"
		if have.RePublish != nil {
			from = have.RePublish.Destination
		}
		changes = append(changes, Change{"republish", from, wanted.RePublish.Destination, true})
		have.RePublish = wanted.RePublish
	}
	set(&changes, "storage", &have.Storage, wanted.Storage, true)
	set(&changes, "retention", &have.Retention, wanted.Retention, true)
	set(&changes, "no_ack", &have.NoAck, false, true)
	set(&changes, "allow_msg_ttl", &have.AllowMsgTTL, have.AllowMsgTTL || wanted.AllowMsgTTL, true)
	set(&changes, "allow_atomic", &have.AllowAtomicPublish, have.AllowAtomicPublish || wanted.AllowAtomicPublish, true)
	// The server reports no limit as -1.
	if max(have.MaxMsgsPerSubject, 0) != wanted.MaxMsgsPerSubject {
		set(&changes, "max_msgs_per_subject", &have.MaxMsgsPerSubject, wanted.MaxMsgsPerSubject, true)
	}
	// In a stream of rows, an age would reset budgets and lift stops.
	if wanted.MaxMsgsPerSubject > 0 {
		set(&changes, "max_age", &have.MaxAge, wanted.MaxAge, true)
	}
	// At a limit, the other policy drops the oldest messages in silence.
	if limited := have.MaxBytes > 0 || have.MaxMsgs > 0; limited || wanted.Discard == jetstream.DiscardNew {
		set(&changes, "discard", &have.Discard, jetstream.DiscardNew, limited)
	}
	set(&changes, "deny_delete", &have.DenyDelete, have.DenyDelete || wanted.DenyDelete, false)
	set(&changes, "deny_purge", &have.DenyPurge, have.DenyPurge || wanted.DenyPurge, false)
	return changes
}

func set[T comparable](changes *[]Change, setting string, have *T, wanted T, required bool) {
	// As in the server's own JSON, where jetstream.DiscardOld is "old".
	text := func(value T) string { return strings.TrimPrefix(strings.ToLower(fmt.Sprint(value)), "discard") }
	if *have != wanted {
		*changes = append(*changes, Change{setting, text(*have), text(wanted), required})
		*have = wanted
	}
}
