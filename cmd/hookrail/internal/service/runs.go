package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/worker"
)

const (
	runsFileName = "runs.json"
	runsVersion  = 1
	// The file is padded to a multiple of this and written in place, which a full disk still allows.
	runsFileBlock = 4096
	noteEvery     = 250 * time.Millisecond
	reportTimeout = 2 * time.Second
)

// runLog keeps, outside the audit stream, what the stream must be told about the runs
// of serve: that one ended uncleanly, or with records that it could not store.
type runLog struct {
	file   *os.File
	saved  []byte
	logger *slog.Logger
	// ended is yet to be reported, and current would be if this process ended now.
	ended   []run
	current run
}

type run struct {
	ID     string         `json:"id"`
	Report bus.Unrecorded `json:"report"`
}

type runsFile struct {
	Version int   `json:"version"`
	Runs    []run `json:"runs"`
}

// openRunLog marks this run as unclean until its stop, which must come after that of NATS.
func (s *Service) openRunLog(dir string) (_ *runLog, err error) {
	path := filepath.Join(dir, runsFileName)
	l := &runLog{logger: s.config.Logger, current: run{nuid.Next(), bus.Unrecorded{UncleanSince: time.Now().UTC()}}}
	if l.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	s.onStop(func(context.Context) error { return l.file.Close() })
	if l.saved, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	var stored runsFile
	switch {
	case len(l.saved) == 0:
	case json.Unmarshal(l.saved, &stored) != nil:
		// Only a loss of power tears a write, so the last run ended uncleanly. When it began is not known.
		l.ended = []run{{nuid.Next(), bus.Unrecorded{UncleanSince: time.Unix(0, 0).UTC()}}}
	case stored.Version != runsVersion:
		return nil, fmt.Errorf("%s has version %d, and this Hookrail knows %d", path, stored.Version, runsVersion)
	default:
		l.ended = stored.Runs
	}
	s.onStop(func(context.Context) error {
		l.current.Report.UncleanSince = time.Time{}
		return l.save()
	})
	return l, l.save()
}

func (l *runLog) save() error {
	runs := l.ended
	if report := l.current.Report; len(report.Counts) > 0 || !report.UncleanSince.IsZero() {
		runs = append(slices.Clip(runs), l.current)
	}
	text, err := json.Marshal(runsFile{runsVersion, runs})
	if err != nil {
		return err
	}
	size := max(len(l.saved), (len(text)/runsFileBlock+1)*runsFileBlock)
	if text = append(text, bytes.Repeat([]byte(" "), size-len(text))...); bytes.Equal(text, l.saved) {
		return nil
	}
	_, err = l.file.WriteAt(text, 0)
	if err = errors.Join(err, l.file.Sync()); err == nil {
		l.saved = text
	}
	return err
}

// report tells the stream of the runs that have ended. What it does not take stays in the file.
func (l *runLog) report(ctx context.Context, js jetstream.JetStream) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	for ; len(l.ended) > 0; l.ended = l.ended[1:] {
		run := l.ended[0]
		data, err := json.Marshal(run.Report)
		if err == nil {
			op := bus.Op{Kind: bus.OpUnrecorded, ID: run.ID, Time: time.Now(), Data: data}
			_, err = js.PublishMsg(ctx, op.Encode())
		}
		if err != nil {
			return
		}
		l.logger.Warn("an earlier run may have lost records; `hookrail audit verify` says which", "worker", run.Report.Worker)
	}
}

// follow keeps the file in step with a worker, and takes over its stop.
func (l *runLog) follow(ctx context.Context, js jetstream.JetStream, w *worker.Worker) (drain func(context.Context) error) {
	l.current.Report.Worker = w.Status().ID
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	note := func() {
		// While all is well, the records on their way would count as lost at a kill, though most are stored.
		if l.current.Report.Counts = nil; w.Ready() != nil {
			l.current.Report.Counts = w.Unstored()
		}
		// A disk that fails this too is already in the log, and the stop tries again.
		_ = l.save()
	}
	l.report(ctx, js)
	note()
	var noting sync.WaitGroup
	noting.Go(func() {
		ticker := time.NewTicker(noteEvery)
		defer ticker.Stop()
		for ; ctx.Err() == nil; note() {
			select {
			case <-ctx.Done():
			case <-ticker.C:
				l.report(ctx, js)
			}
		}
	})
	return func(ctx context.Context) error {
		err := w.Drain(ctx)
		stop()
		noting.Wait()
		l.current.Report.Counts = w.Unstored()
		return err
	}
}
