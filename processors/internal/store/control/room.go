package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// A server whose storage is full refuses every write, whatever a stream's own limit is. So workers
// store filler, and a stop deletes some of it. It is in parts, as waiting records take what is left over.
const (
	// roomPrefix is among the few subjects of this stream that a worker may write to.
	roomPrefix    = table.DeclaredPrefix + "room."
	roomParts     = 16
	roomPartBytes = 32 << 10
	refillEvery   = time.Minute
)

// filler reads as an empty declaration to the versions that know nothing of it.
type filler struct {
	Room string `json:"room"`
}

// setRoomAside stores the parts that are missing.
func (w *Watcher) setRoomAside(ctx context.Context) error {
	w.refilled = time.Now()
	stored, err := w.control.Subjects(ctx, roomPrefix+"*")
	if err != nil || len(stored) == roomParts {
		return err
	}
	data, err := table.Encode(filler{strings.Repeat(" ", min(roomPartBytes, w.control.MaxBytes()/2))})
	for i := 0; i < roomParts && err == nil; i++ {
		if subject := roomPrefix + strconv.Itoa(i); !slices.Contains(stored, subject) {
			_, err = table.Put(ctx, w.control, table.Write{Subject: subject, Data: data, Replaces: table.AnySeq})
		}
	}
	return err
}

// Put stores the stop over whatever its scope had, to live for ttl, or for ever if that is 0.
func (s *Stop) Put(ctx context.Context, control table.Table, ttl time.Duration) error {
	data, err := table.Encode(s)
	if err != nil {
		return err
	}
	return table.Retry(ctx, func(ctx context.Context) error {
		for {
			_, full := table.Put(ctx, control, table.Write{Subject: s.Subject(), Data: data, Replaces: table.AnySeq, TTL: ttl})
			if !errors.Is(full, table.ErrFull) {
				return full
			}
			part, err := control.Next(ctx, 1, roomPrefix+"*")
			if err != nil || part.Seq == 0 {
				return full
			}
			if err := control.Delete(ctx, part.Seq); err != nil {
				return fmt.Errorf("%w; the room that is set aside for stops was not freed, which needs the permission $JS.API.STREAM.MSG.DELETE.%s", full, table.ControlStream)
			}
		}
	})
}
