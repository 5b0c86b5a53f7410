package detect

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"unicode/utf8"

	"github.com/hookrail/hookrail/bus"
)

// A carry is a version, the count of released bytes as a varint, the text, and a checksum of all three.
const carryVersion = 1

var errCarry = errors.New("the piece's carry is damaged, or comes from another version")

// stream is the end of a streamed text: some that was released, as context, and then all that was not.
type stream struct {
	text     string
	released int // 0 only at the start of the whole text
	last     bool
}

func resume(piece bus.Piece) (stream, error) {
	if piece.Carry == "" {
		return stream{text: piece.Text, last: piece.Last}, nil
	}
	carry := bytesOf(piece.Carry)
	end := len(carry) - crc32.Size
	if end < 1 || carry[0] != carryVersion || crc32.ChecksumIEEE(carry[:end]) != binary.BigEndian.Uint32(carry[end:]) {
		return stream{}, errCarry
	}
	released, width := binary.Uvarint(carry[1:end])
	if width <= 0 || released > uint64(end-1-width) { //nolint:gosec // The varint lies within end.
		return stream{}, errCarry
	}
	return stream{piece.Carry[1+width:end] + piece.Text, int(released), piece.Last}, nil //nolint:gosec // Checked above.
}

// known leaves off the start of a character or of a terminal's escape sequence whose other bytes are still to come.
func (s stream) known() string {
	for i := max(s.released, len(s.text)-longestEscape); !s.last && i < len(s.text); i++ {
		if _, complete := escapeEnd(s.text, i); !complete || !utf8.FullRuneInString(s.text[i:]) {
			return s.text[:i]
		}
	}
	return s.text
}

// carry packs the text from cut on, with context bytes before it.
func (s stream) carry(cut, context int) string {
	if s.last {
		return ""
	}
	context = min(context, cut)
	kept := s.text[cut-context:]
	carry := append(make([]byte, 0, len(kept)+binary.MaxVarintLen64+crc32.Size), carryVersion)
	carry = append(binary.AppendUvarint(carry, uint64(context)), kept...) //nolint:gosec // It is a length.
	return view(binary.BigEndian.AppendUint32(carry, crc32.ChecksumIEEE(carry)))
}
