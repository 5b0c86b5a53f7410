package report

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
	"github.com/hookrail/hookrail/processors/worker"
)

const day = 24 * time.Hour

// Storage says how full the audit stream is, and how long its room will last.
type Storage struct {
	Bytes uint64 `json:"bytes"`
	// LimitBytes is the size at which records are refused, or 0 if none is known. Used is the share of it that is taken.
	LimitBytes uint64  `json:"limit_bytes,omitzero"`
	Used       float64 `json:"used,omitzero"`
	// Full means that the limit leaves no room for a record.
	Full bool `json:"full,omitzero"`
	// BytesPerDay is the average since the oldest record that is held.
	BytesPerDay float64 `json:"bytes_per_day"`
	// KeptDays is the age at which records are removed, or 0 if they never are.
	KeptDays float64 `json:"kept_days,omitzero"`
	// DaysLeft is nil if, at that rate, no known limit is ever reached.
	DaysLeft *float64 `json:"days_left,omitzero"`
}

// ReadStorage measures the audit stream. NATS tells clients only the stream's own
// limit, but a worker in one process with the server knows the room that is left.
func ReadStorage(ctx context.Context, js jetstream.JetStream, workers []worker.Status) (*Storage, error) {
	stream, err := tail.OpenStream(ctx, js)
	if err != nil {
		return nil, err
	}
	var serverFree *uint64
	for i := range workers {
		serverFree = cmp.Or(serverFree, workers[i].StorageFree)
	}
	return storageOf(stream.CachedInfo(), serverFree), nil
}

func storageOf(info *jetstream.StreamInfo, serverFree *uint64) *Storage {
	s := &Storage{Bytes: info.State.Bytes, LimitBytes: uint64(max(info.Config.MaxBytes, 0)), KeptDays: days(info.Config.MaxAge)}
	if serverFree != nil && (s.LimitBytes == 0 || s.Bytes+*serverFree < s.LimitBytes) {
		s.LimitBytes = s.Bytes + *serverFree
	}
	if info.State.Msgs > 0 {
		// The first few records say nothing of a rate.
		s.BytesPerDay = float64(s.Bytes) / days(max(info.TimeStamp.Sub(info.State.FirstTime), time.Minute))
	}
	if s.LimitBytes == 0 {
		return s
	}
	limit := float64(s.LimitBytes)
	s.Used = min(float64(s.Bytes)/limit, 1)
	s.Full = tail.IsFull(info.State, int64(s.LimitBytes))
	levelsOff := s.KeptDays > 0 && s.BytesPerDay*s.KeptDays < limit && !s.Full
	if s.BytesPerDay > 0 && !levelsOff {
		s.DaysLeft = new(max(limit-float64(s.Bytes), 0) / s.BytesPerDay)
	}
	return s
}

func days(d time.Duration) float64 { return float64(d) / float64(day) }

// String says it in two sentences.
func (s *Storage) String() string {
	text := "The audit stream holds " + humanize.IBytes(s.Bytes)
	if s.LimitBytes > 0 {
		text += fmt.Sprintf(" of %s (%.0f%%)", humanize.IBytes(s.LimitBytes), 100*s.Used)
	}
	text += " and takes in " + humanize.IBytes(uint64(s.BytesPerDay)) + " a day."
	switch {
	case s.Full:
		return text + " It is full, and calls are denied while their records do not fit."
	case s.DaysLeft != nil && *s.DaysLeft < 2:
		return text + " It has less than two days left, and calls are denied once it is full."
	case s.DaysLeft != nil:
		return text + fmt.Sprintf(" At that rate it has %.0f days left.", *s.DaysLeft)
	case s.LimitBytes == 0:
		return text + " Its room is not known; give it a limit with `hookrail setup --max-bytes`."
	case s.KeptDays > 0:
		return text + " At that rate it does not fill, as old records are removed."
	}
	return text
}
