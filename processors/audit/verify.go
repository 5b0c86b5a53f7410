package audit

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// defaultSettle covers a leader's election and several rounds of a worker's resending.
const defaultSettle = 15 * time.Second

// VerifyOptions say how strictly to verify.
type VerifyOptions struct {
	// PublicKeys are the keys that may have sealed. With none, signatures go unchecked.
	PublicKeys []ed25519.PublicKey
	// MaxUnsealed, if set, makes it a problem that a record has waited longer than this for its checkpoint.
	MaxUnsealed time.Duration
	// Settle is how long a worker has to fill a hole in its numbers. Default: 15 s.
	Settle time.Duration
}

// Verify checks the stream from start to its present end. If a worker's numbers
// have a fresh hole, it waits for the worker to fill it, until the hole is as old
// as Settle. An error means that the check could not be made.
func Verify(ctx context.Context, js jetstream.JetStream, start Start, options VerifyOptions) (*Report, error) {
	e, messages, err := snapshot(ctx, js, start)
	if err != nil {
		return nil, err
	}
	checkpoints, err := newCursor(ctx, js)
	if err != nil {
		return nil, err
	}
	checkpoints.After, checkpoints.Since = start.After, start.Since
	checkpoints.Last, checkpoints.Subjects = e.Last, []string{checkpointSubject}
	v := newVerifier(e, options)
	if err := v.run(ctx, messages, readMessages(ctx, checkpoints)); err != nil {
		return nil, err
	}
	if err := v.awaitLateRecords(ctx, js); err != nil {
		return nil, err
	}
	return v.finish(false), nil
}

// VerifyExport checks a file that Export wrote. It reads the file at two places
// at once, so that its memory does not depend on how late the checkpoints come.
func VerifyExport(ctx context.Context, from io.ReaderAt, options VerifyOptions) (*Report, error) {
	file, err := openExport(io.NewSectionReader(from, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	ahead, err := openExport(io.NewSectionReader(from, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	v := newVerifier(&file.extent, options)
	if err := v.run(ctx, file.messages(nil), ahead.messages([]byte(checkpointSubject))); err != nil {
		return nil, err
	}
	return v.finish(true), nil
}

func newVerifier(e *extent, options VerifyOptions) *verifier {
	options.Settle = cmp.Or(options.Settle, defaultSettle)
	return &verifier{
		VerifyOptions: options, extent: e, workers: map[string]*workerNumbers{},
		report: &Report{SignaturesChecked: len(options.PublicKeys) > 0},
	}
}

func (v *verifier) run(ctx context.Context, messages, checkpoints iter.Seq2[*message, error]) error {
	next, stop := iter.Pull2(checkpoints)
	defer stop()
	v.chain = chain{next: next, keys: v.PublicKeys, report: v.report}
	for m, err := range messages {
		if line, ok := errors.AsType[damagedLineError](err); ok {
			v.report.add(Problem{Kind: Changed, Sequence: v.reached() + 1, Line: int(line), Detail: "the line cannot be read"})
			continue
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := v.check(m); err != nil {
			return err
		}
	}
	return v.chain.advanceTo(tail.Endless)
}

// awaitLateRecords reads on past the end, only to see holes filled.
func (v *verifier) awaitLateRecords(ctx context.Context, js jetstream.JetStream) error {
	wait := v.timeToSettle()
	if wait <= 0 {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for entry, err := range Read(waiting, js, Query{After: v.extent.Last, Follow: true}) {
		if waiting.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		if w := v.workers[entry.Record.Worker]; w != nil && w.fill(uint64(entry.Record.Seq), entry.Record.Time) && v.timeToSettle() <= 0 {
			break
		}
	}
	return nil
}
