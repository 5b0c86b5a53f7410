package index

import (
	"encoding/binary"
	"slices"
)

const (
	keyShards     = 16
	keyEntryBytes = 6
	// allSegments is the mask of a span that has no key table.
	allSegments = 1<<spanSegments - 1
)

// keyTable gives, for 32 bits of each key in a span, a mask of the segments in which it occurs.
// It is stored in shards, so that a look-up fetches a small part.
type keyTable map[uint32]uint16

func (t keyTable) add(f *Fact) {
	bit := uint16(1) << (segmentOf(f.Seq) % spanSegments)
	t[uint32(f.Call)] |= bit
	t[uint32(runKey(f.Run))] |= bit
	t[uint32(userKey(f.User))] |= bit
}

func (t keyTable) shards() (shards [keyShards][]byte) {
	for key, mask := range t {
		shard := &shards[key%keyShards]
		*shard = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(*shard, key), mask)
	}
	return shards
}

func findKey(shard []byte, key uint64) uint16 {
	for entry := range slices.Chunk(shard, keyEntryBytes) {
		if len(entry) < keyEntryBytes {
			return allSegments
		}
		if binary.LittleEndian.Uint32(entry) == uint32(key) {
			return binary.LittleEndian.Uint16(entry[4:])
		}
	}
	return 0
}

// segmentOf numbers segments from 0.
func segmentOf(seq uint64) uint64 { return (seq - 1) / SegmentLength }
