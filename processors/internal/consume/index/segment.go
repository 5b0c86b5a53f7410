package index

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// SegmentLength is how many sequences a segment covers. The first one starts at 1.
	SegmentLength = 4096
	spanSegments  = 16
	maxFactBytes  = 32 << 20
)

// Segment is a stretch of the audit stream, above After and up to Last.
type Segment struct {
	After, Last uint64
	// facts covers the whole of the segment in which the stretch lies.
	facts []byte
}

// IsIndexed is false if the stretch, which can then have any length, must be read from the audit stream.
func (s *Segment) IsIndexed() bool { return len(s.facts) > 0 }

// each reuses one Fact.
func (s *Segment) each(use func(*Fact)) {
	c := codec{data: s.facts}
	for f := new(Fact); len(c.data) > 0; {
		if c.fact(f); f.Seq > s.After && f.Seq <= s.Last {
			use(f)
		}
	}
}

// Find returns, in order, the sequences of the messages that may match.
func (s *Segment) Find(m *Matcher) (sequences []uint64) {
	var last uint64
	s.each(func(f *Fact) {
		if f.Seq != last && m.mayMatch(f) {
			sequences, last = append(sequences, f.Seq), f.Seq
		}
	})
	return sequences
}

// Both options are valid.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFactBytes))
		return decoder
	})
)

func compress(facts []byte) []byte { return compressor().EncodeAll(facts, nil) }

// decompress returns nothing for damaged data, which its checksum shows.
func decompress(packed []byte) []byte {
	facts, err := decompressor().DecodeAll(packed, nil)
	if err != nil {
		return nil
	}
	return facts
}

// codec writes facts to data if it has numbers, and else reads them from there. One method
// does both, so that the two cannot differ. A text is spelt out once, and later given by its number.
type codec struct {
	data    []byte
	numbers map[string]uint64
	texts   []string
	// seq and time are those of the fact before.
	seq  uint64
	time int64
}

func newEncoder() *codec { return &codec{numbers: map[string]uint64{}} }

func (c *codec) isWriting() bool { return c.numbers != nil }

func (c *codec) fact(f *Fact) {
	seqStep, timeStep := f.Seq-c.seq, f.Time-c.time
	number(c, &seqStep)
	number(c, &timeStep)
	c.seq, c.time = c.seq+seqStep, c.time+timeStep
	f.Seq, f.Time = c.seq, c.time
	number(c, &f.Kind)
	c.flags(&f.Paused, &f.Supersedes, &f.HasResult, &f.Unpriced)
	for _, text := range [...]*string{
		&f.Tenant, &f.Agent, &f.Config, (*string)(&f.Point), (*string)(&f.Verdict), (*string)(&f.Code), &f.Hook, &f.Name, &f.User, &f.Run,
	} {
		c.text(text)
	}
	for _, n := range [...]*int64{&f.Count, &f.InputTokens, &f.OutputTokens, (*int64)(&f.Cost), &f.DurationUS} {
		number(c, n)
	}
	for _, h := range [...]*uint64{&f.Event, &f.Pair, &f.Call} {
		c.hash(h)
	}
	for i := range length(c, &f.Hooks) {
		h := &f.Hooks[i]
		c.text(&h.Name)
		c.text(&h.Reason)
		c.text((*string)(&h.Outcome))
		c.flags(&h.Shadow, &h.Changed)
		number(c, &h.DurationUS)
	}
	for i := range length(c, &f.Fields) {
		c.text(&f.Fields[i].Name)
		c.text(&f.Fields[i].Text)
	}
}

func number[T ~uint8 | ~uint64 | ~int64](c *codec, n *T) {
	switch {
	case c.isWriting():
		c.data = binary.AppendUvarint(c.data, uint64(*n))
	case len(c.data) > 0 && c.data[0] < 0x80:
		*n, c.data = T(c.data[0]), c.data[1:]
	default:
		value, size := binary.Uvarint(c.data)
		*n = T(value)
		c.take(uint64(max(size, 1)))
	}
}

// take stops at the end of the data, so that no data can make reading fail or loop.
func (c *codec) take(size uint64) (taken []byte) {
	size = min(size, uint64(len(c.data)))
	taken, c.data = c.data[:size], c.data[size:]
	return taken
}

func (c *codec) hash(h *uint64) {
	if c.isWriting() {
		c.data = binary.LittleEndian.AppendUint64(c.data, *h)
	} else if bytes := c.take(8); len(bytes) == 8 {
		*h = binary.LittleEndian.Uint64(bytes)
	}
}

func (c *codec) flags(flags ...*bool) {
	var bits uint8
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

func (c *codec) text(text *string) {
	if c.isWriting() {
		n, known := c.numbers[*text]
		if number(c, &n); !known {
			c.numbers[*text] = uint64(len(c.numbers)) + 1
			c.data = append(binary.AppendUvarint(c.data, uint64(len(*text))), *text...)
		}
		return
	}
	var n uint64
	if number(c, &n); n-1 < uint64(len(c.texts)) {
		*text = c.texts[n-1]
		return
	}
	number(c, &n)
	*text = string(c.take(n))
	c.texts = append(c.texts, *text)
}

func length[T any](c *codec, list *[]T) int {
	n := uint64(len(*list))
	if number(c, &n); !c.isWriting() {
		*list = append((*list)[:0], make([]T, min(n, uint64(len(c.data)/2)))...)
	}
	return len(*list)
}
