package provision

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
)

const (
	noLimit = "none"
	day     = 24 * time.Hour
	// The server's default, which covers a worker's sending a record again.
	duplicateWindow = 2 * time.Minute
)

func (s *Step) planCreation(settings Settings) {
	s.Action = Create
	settings.applyTo(&s.config)
	streams.Upgrade(&s.config, s.config)
	s.Changes = []streams.Change{{Setting: "replicas", To: strconv.Itoa(cmp.Or(s.config.Replicas, 1))}}
	if s.Stream == bus.AuditStream {
		s.Changes = append(s.Changes, streams.Change{Setting: "max_age", To: ageText(s.config.MaxAge)})
	}
	if s.Stream == bus.AuditStream || s.config.MaxBytes > 0 {
		s.Changes = append(s.Changes, streams.Change{Setting: "max_bytes", To: sizeText(s.config.MaxBytes)})
	}
}

// planUpdate starts from the stream as it is, so that placement and the like survive.
func (s *Step) planUpdate(now *jetstream.StreamInfo, settings Settings) {
	wanted, old, next := s.config, now.Config, &s.config
	*next = old
	settings.applyTo(next)
	s.Action, s.Changes = Keep, []streams.Change{}
	note := func(changed bool, setting, from, to string) {
		if changed {
			s.Changes = append(s.Changes, streams.Change{Setting: setting, From: from, To: to})
		}
	}
	note(next.Replicas != old.Replicas, "replicas", strconv.Itoa(old.Replicas), strconv.Itoa(next.Replicas))
	note(next.MaxAge != old.MaxAge, "max_age", ageText(old.MaxAge), ageText(next.MaxAge))
	note(next.MaxBytes != old.MaxBytes, "max_bytes", sizeText(old.MaxBytes), sizeText(next.MaxBytes))
	if s.bucket == nil {
		s.Changes = append(s.Changes, streams.Upgrade(next, wanted)...)
	}
	if len(s.Changes) > 0 {
		s.Action = Update
	}
	s.Harm = harm(now, next)
}

func (s Settings) applyTo(config *jetstream.StreamConfig) {
	if s.Replicas != nil {
		config.Replicas = *s.Replicas
	}
	if size, given := s.MaxBytes[config.Name]; given {
		config.MaxBytes = cmp.Or(size, -1)
	}
	if config.Name == bus.AuditStream && s.MaxAge != nil && *s.MaxAge != config.MaxAge {
		config.MaxAge = *s.MaxAge
		// The window cannot be longer than the age. At zero the server picks it anew.
		if config.Duplicates <= duplicateWindow || (config.MaxAge > 0 && config.Duplicates > config.MaxAge) {
			config.Duplicates = 0
		}
	}
}

// harm describes what a lowered limit would do to the records that are there.
func harm(now *jetstream.StreamInfo, next *jetstream.StreamConfig) string {
	held := now.State
	switch {
	case held.Msgs == 0:
	case isLowered(now.Config.MaxAge, next.MaxAge) && now.TimeStamp.Sub(held.FirstTime) > next.MaxAge:
		return fmt.Sprintf("erase the records stored from %s until %s ago", held.FirstTime.UTC().Format(time.RFC3339), ageText(next.MaxAge))
	// A stream that discards new messages keeps its old ones even past its limit.
	case isLowered(now.Config.MaxBytes, next.MaxBytes) && held.Bytes >= uint64(next.MaxBytes):
		name := next.Name
		if name == bus.AuditStream {
			name = "the audit stream"
		}
		return fmt.Sprintf("leave %s full at %s, so that calls are denied", name, humanize.IBytes(held.Bytes))
	}
	return ""
}

func isLowered[T ~int64](from, to T) bool { return to > 0 && (from <= 0 || to < from) }

func ageText(age time.Duration) string {
	switch {
	case age <= 0:
		return noLimit
	case age%day == 0:
		return fmt.Sprintf("%dd", age/day)
	}
	return age.String()
}

func sizeText(bytes int64) string {
	if bytes <= 0 {
		return noLimit
	}
	return humanize.IBytes(uint64(bytes))
}
