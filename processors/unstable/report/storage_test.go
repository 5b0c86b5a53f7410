package report

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
)

func TestStorageSaysHowLongTheRoomLasts(t *testing.T) {
	const gib = 1 << 30
	now := time.Now()
	for want, c := range map[string]struct {
		config jetstream.StreamConfig
		free   *uint64
	}{
		"holds 10 GiB and takes in 1.0 GiB a day. Its room is not known":               {jetstream.StreamConfig{MaxBytes: -1}, nil},
		"of 40 GiB (25%) and takes in 1.0 GiB a day. At that rate it has 30 days left": {jetstream.StreamConfig{MaxBytes: 40 * gib}, new(uint64(90 * gib))},
		"of 20 GiB (50%) and takes in 1.0 GiB a day. At that rate it has 10 days left": {jetstream.StreamConfig{MaxBytes: 40 * gib, MaxAge: 30 * day}, new(uint64(10 * gib))},
		"of 40 GiB (25%) and takes in 1.0 GiB a day. At that rate it does not fill":    {jetstream.StreamConfig{MaxBytes: 40 * gib, MaxAge: 30 * day}, nil},
		"of 5.0 GiB (100%) and takes in 1.0 GiB a day. It is full":                     {jetstream.StreamConfig{MaxBytes: 5 * gib}, nil},
		"of 10 GiB (100%) and takes in 1.0 GiB a day. It is full, and":                 {jetstream.StreamConfig{}, new(uint64)},
		"It is full, and calls are denied":                                             {jetstream.StreamConfig{MaxBytes: 10*gib + 300, MaxAge: 10 * day}, nil},
		"It has less than two days left":                                               {jetstream.StreamConfig{MaxBytes: 11 * gib}, nil},
	} {
		info := &jetstream.StreamInfo{Config: c.config, TimeStamp: now, State: jetstream.StreamState{Msgs: 1, Bytes: 10 * gib, FirstTime: now.Add(-10 * day)}}
		assert.Contains(t, storageOf(info, c.free).String(), want)
	}
	assert.Nil(t, storageOf(&jetstream.StreamInfo{TimeStamp: now}, new(uint64(gib))).DaysLeft)
}
