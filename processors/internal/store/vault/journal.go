package vault

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const maxPartBytes = 256 << 10

// JournalEntry is the place of one hook's answer to one event.
type JournalEntry struct {
	vault            *Vault
	subject, content string
	life             time.Duration
}

// journalRow is stored encrypted. A large answer lies in parts, which are written first.
type journalRow struct {
	Content string `json:"content"`
	Attempt string `json:"attempt"`
	Answer  []byte `json:"answer,omitzero"`
	Parts   int    `json:"parts,omitzero"`
}

// Journal returns the entry for an event under a hook's name. Answers are kept for life.
func (v *Vault) Journal(event *bus.Event, hook string, shadow bool, life time.Duration) *JournalEntry {
	subject := table.VaultPrefix + "journal." + identity.Digest(identity.Of(event), hook+event.EditID, strconv.FormatBool(shadow))
	return &JournalEntry{vault: v, subject: subject, content: identity.Content(event.AsSent()), life: life}
}

// Read returns the first answer, or nil if there is none.
func (e *JournalEntry) Read(ctx context.Context) (answer []byte, err error) {
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	err = table.Retry(ctx, func(ctx context.Context) error {
		answer, err = e.read(ctx)
		return err
	})
	return answer, err
}

func (e *JournalEntry) read(ctx context.Context) ([]byte, error) {
	v := e.vault
	if err := v.CheckKey(); err != nil {
		return nil, err
	}
	stored, err := v.rows.Get(ctx, e.subject)
	if err != nil || stored.Seq == 0 {
		return nil, err
	}
	plain, err := v.keys.open(e.subject, stored.Data)
	if err != nil {
		return nil, err
	}
	r, err := table.Decode[journalRow](plain)
	if err != nil {
		return nil, err
	}
	if r.Content != e.content {
		return nil, identity.ErrOtherContent
	}
	for i := range r.Parts {
		subject := e.partSubject(r.Attempt, i)
		part, err := v.rows.Get(ctx, subject)
		if err != nil {
			return nil, err
		}
		if plain, err = v.keys.open(subject, part.Data); err != nil {
			return nil, errDamaged
		}
		r.Answer = append(r.Answer, plain...)
	}
	return r.Answer, nil
}

func (e *JournalEntry) partSubject(attempt string, i int) string {
	return e.subject + "." + attempt + "." + strconv.Itoa(i)
}

// Write stores an answer after a Read that found none, and returns the answer that counts:
// this one, or that of an attempt that was quicker.
func (e *JournalEntry) Write(ctx context.Context, answer []byte) (first []byte, err error) {
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	v, r := e.vault, journalRow{Content: e.content, Attempt: identity.Nonce(), Answer: answer}
	// Half a message leaves room for the row's base64.
	if size := max(1, min(maxPartBytes, v.rows.MaxBytes()/2)); len(answer) > size {
		for part := range slices.Chunk(answer, size) {
			if err := v.putSealed(ctx, e.partSubject(r.Attempt, r.Parts), part, e.life+time.Minute); err != nil {
				return nil, err
			}
			r.Answer, r.Parts = nil, r.Parts+1
		}
	}
	plain, err := table.Encode(r)
	if err != nil {
		return nil, err
	}
	err = table.Retry(ctx, func(ctx context.Context) error {
		_, err := table.Put(ctx, v.rows, table.Write{Subject: e.subject, Data: v.keys.seal(e.subject, plain), TTL: e.life})
		if first = answer; !errors.Is(err, table.ErrConflict) {
			return err
		}
		if first, err = e.read(ctx); err == nil && first == nil {
			return table.ErrConflict
		}
		return err
	})
	return first, err
}
