package bus

import "errors"

// StreamMode says how a model's streamed reply may reach its reader.
type StreamMode string

// The modes of a stream. Any other value, and none, means StreamHeld.
const (
	// StreamUntouched means that no hook can change the reply, so its text goes on as it arrives.
	StreamUntouched StreamMode = "untouched"
	// StreamLive means that each Piece is decided, and what its decision releases goes on.
	StreamLive StreamMode = "live"
	// StreamHeld means that nothing goes on before the after event is decided.
	StreamHeld StreamMode = "held"
)

// pieceType differs from an after event's type, so that a worker that knows nothing of pieces refuses them.
const pieceType = eventTypePrefix + "piece" + eventTypeSuffix

// Piece is a stretch of one text of a streamed reply. In an event it is what the model
// has added; in a decision it is what may go on to the reader.
type Piece struct {
	Text string `json:"text,omitzero"`
	// Carry is what the hooks need to go on with this text, so that workers keep nothing.
	// The caller sends back the last one that it got, and shows it to nobody.
	Carry string `json:"carry,omitzero"`
	// Last says that the text ends here, so that all of it is released.
	Last bool `json:"last,omitzero"`
}

func (e *Event) readPiece() error {
	if e.sent.piece != nil {
		if err := read(e.sent.piece, func(r *reader) { e.Piece = r.piece() }); err != nil {
			return err
		}
	}
	if e.Piece == nil {
		return errors.New("data.piece is missing")
	}
	return nil
}

func (r *reader) piece() *Piece {
	var piece Piece
	if r.object("data.piece", func(name []byte) {
		switch string(name) {
		case "text":
			piece.Text = r.string("data.piece.text")
		case "carry":
			piece.Carry = r.string("data.piece.carry")
		case "last":
			piece.Last = r.bool("data.piece.last")
		default:
			r.value("data.piece")
		}
	}) == nil {
		return nil
	}
	return &piece
}

func (p *Piece) json() JSON {
	if p == nil {
		return nil
	}
	w := writer{make([]byte, 0, 64+len(p.Text)+len(p.Carry))}
	w.begin()
	w.string("text", p.Text)
	w.string("carry", p.Carry)
	w.flag("last", p.Last)
	w.end()
	return w.buf
}
