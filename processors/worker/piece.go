package worker

import (
	"context"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// decidePiece ties a carry to the configuration that made it, as no other can go on from there.
// With any other carry the rest of the reply is held for its after event.
func (w *Worker) decidePiece(ctx context.Context, r *request) *processors.Result {
	piece, owner := r.event.Piece, r.msg.Subject
	prefix := r.version.fingerprint() + "."
	if piece.Carry != "" {
		sealed, isOurs := strings.CutPrefix(piece.Carry, prefix)
		carry, err := w.state.Vault.OpenCarry(owner, sealed)
		if !isOurs || err != nil {
			return &processors.Result{Event: r.event, Decision: bus.Decision{EventID: r.event.ID, Verdict: bus.Continue, Stream: bus.StreamHeld}}
		}
		piece.Carry = carry
	}
	result := w.runChain(ctx, r)
	if released := result.Decision.Piece; released != nil && !piece.Last {
		released.Carry = prefix + w.state.Vault.SealCarry(owner, released.Carry)
	}
	return result
}
