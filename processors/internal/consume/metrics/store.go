package metrics

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	storeName    = "HOOKRAIL_METRICS"
	partPrefix   = "hookrail.metrics."
	format       = "1"
	formatHeader = "Hookrail-Format"
	partsHeader  = "Hookrail-Parts"
	maxPartBytes = 512 << 10
)

// StreamConfig returns the settings of the stream that holds the saved totals.
// It is a stream and not a bucket so that totals larger than one message are
// still saved all or nothing, as an atomic batch.
func StreamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               storeName,
		Description:        "Hookrail: the metrics' totals, and how far they have counted",
		Subjects:           []string{partPrefix + "*"},
		Storage:            jetstream.FileStorage,
		MaxMsgsPerSubject:  1,
		AllowAtomicPublish: true,
	}
}

// snapshot is the stored form of totals: JSON in gzip, cut into parts.
type snapshot struct {
	Position position               `json:"position"`
	Families map[string]savedFamily `json:"metrics"`
	Records  seenRecords            `json:"workers"`
}

type savedFamily struct {
	Labels []string `json:"labels"`
	Series []series `json:"series"`
}

// snapshot shares the seen records with t, so it is good until the next read.
func (t *totals) snapshot() *snapshot {
	s := &snapshot{Position: t.position, Families: map[string]savedFamily{}, Records: t.records}
	for _, f := range t.families {
		s.Families[f.name] = savedFamily{Labels: f.labels, Series: f.copySeries()}
	}
	return s
}

func (s *snapshot) totals(config Config) (*totals, error) {
	t := newTotals(config)
	t.position = s.Position
	if s.Records != nil {
		t.records = s.Records
	}
	for _, f := range t.families {
		if err := f.restore(s.Families[f.name]); err != nil {
			return nil, unreadable(err)
		}
	}
	return t, nil
}

func unreadable(cause error) error {
	return fmt.Errorf("the saved totals cannot be read (%w); to count again from the start, delete the stream %s", cause, storeName)
}

func save(ctx context.Context, js jetstream.JetStream, s *snapshot) error {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err := errors.Join(json.MarshalWrite(zip, s), zip.Close()); err != nil {
		return err
	}
	// Half leaves room for the headers, and for the base64 in which a part is read back.
	partBytes := min(maxPartBytes, max(int(js.Conn().MaxPayload())/2, 1))
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partBytes))
	batch := nuid.Next()
	for i, part := range parts {
		msg := &nats.Msg{Subject: partPrefix + strconv.Itoa(i), Data: part, Header: nats.Header{
			formatHeader:          {format},
			partsHeader:           {strconv.Itoa(len(parts))},
			"Nats-Batch-Id":       {batch},
			"Nats-Batch-Sequence": {strconv.Itoa(i + 1)},
		}}
		var err error
		if i < len(parts)-1 {
			err = js.Conn().PublishMsg(msg)
		} else {
			msg.Header.Set("Nats-Batch-Commit", "1")
			_, err = js.PublishMsg(ctx, msg)
		}
		if err != nil {
			return fmt.Errorf("saving the totals in %s: %w", storeName, err)
		}
	}
	return nil
}

// load returns an empty snapshot if none was ever saved.
func load(ctx context.Context, store jetstream.Stream) (*snapshot, error) {
	first, err := store.GetLastMsgForSubject(ctx, partPrefix+"0")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return new(snapshot), nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the saved totals: %w", err)
	}
	if found := first.Header.Get(formatHeader); found != format {
		return nil, unreadable(fmt.Errorf("their format is %q, and this version of Hookrail knows %q", found, format))
	}
	parts, _ := strconv.ParseUint(first.Header.Get(partsHeader), 10, 16)
	packed := bytes.NewBuffer(first.Data)
	for i := uint64(1); i < parts; i++ {
		// A batch is stored in a row. If another process has saved since, the part is gone, and the caller tries again.
		part, err := store.GetMsg(ctx, first.Sequence+i)
		if err != nil {
			return nil, fmt.Errorf("reading the saved totals: %w", err)
		}
		packed.Write(part.Data)
	}
	s := new(snapshot)
	zip, err := gzip.NewReader(packed)
	if err == nil {
		err = json.UnmarshalRead(zip, s)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return s, nil
}
