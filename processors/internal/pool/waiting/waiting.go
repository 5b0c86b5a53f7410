// Package waiting lets a call tell the worker's pool that it has stopped computing
// and waits, so that the pool can give its turn on the processor to another.
package waiting

import "context"

// Turn is a call's claim on the processor.
type Turn interface {
	Yield()
	Resume()
}

type key struct{}

// With returns a context for the call that holds turn.
func With(ctx context.Context, turn Turn) context.Context { return context.WithValue(ctx, key{}, turn) }

// Begin yields the turn of the call that ctx belongs to, if it has one, until end is called.
func Begin(ctx context.Context) (end func()) {
	turn, ok := ctx.Value(key{}).(Turn)
	if !ok {
		return func() {}
	}
	turn.Yield()
	return turn.Resume
}
