package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/bus/unstable/sse"
)

const (
	// An event spends some 250 bytes on one token, so this is half a million tokens.
	maxStreamBytes  = 128 << 20
	maxStreamEvents = 1 << 20
	// straysMember lists, in a stream's output, the events and members that are no part of the reply.
	straysMember = "events"
	doneMarker   = "[DONE]"
	noItem       = -1
)

// frame is an event and its place in the reply.
type frame struct {
	sse.Event
	// item is the index of the item that the event builds, or noItem.
	item int
	// known are the members that the folder has taken into the reply, or that hold no text.
	known names
	// stray is one more than the index of the event's other members in Stream.strays.
	stray int
	// hidden marks an event that the caller did not ask for.
	hidden bool
	// ends marks an event that tells the caller that the reply is whole, and so waits for the after event.
	ends bool
}

// newFrame makes an event that is named after its type, if it has one.
func newFrame(data object) frame {
	return frame{Event: sse.Event{Name: data.Text("type")}, item: noItem}.with(data)
}

func (f frame) with(data object) frame {
	f.Data = data.JSON()
	f.Raw = sse.Encode(f.Name, f.Data)
	return f
}

func encode(frames []frame) []byte {
	size := 0
	for i := range frames {
		size += len(frames[i].Raw)
	}
	out := make([]byte, 0, size)
	for i := range frames {
		out = append(out, frames[i].Raw...)
	}
	return out
}

// folder puts one API's events together into the reply that a plain call would have had.
type folder interface {
	// add takes in an event, and notes its place in f.
	add(f *frame, data object) error
	progress() *state
	// reply also returns the items whose events hold text that the reply does not.
	reply() (reply object, unseen []int, err error)
	// steps says how an event may go to the caller of a live stream.
	steps(f frame) []step
	// render returns new events for an item.
	render(index int, item object) []frame
	// rewrite returns frames with the events in rendered for the changed items.
	rewrite(frames []frame, was, now object, changed []bool, rendered [][]frame) []frame
	// numbered puts in sequence the events that go to the caller next, in an API that numbers them.
	numbered(frames []frame) []frame
}

// state is what is known of a stream before its end.
type state struct {
	usage object
	// generated counts the bytes of text since usage was last reported.
	generated int
	// finalUsage is set once the usage covers the whole reply.
	finalUsage bool
	// ended is set by the stream's last event, and complete once the reply is whole.
	ended, complete bool
}

func (s *state) progress() *state { return s }

func (s *state) numbered(frames []frame) []frame { return frames }

// Failure is an error that the provider sent as an event.
type Failure struct{ Data bus.JSON }

func (f *Failure) Error() string { return "the stream ended with an error" }

// Stream reads a streamed reply.
type Stream struct {
	request *Request
	events  *sse.Reader
	folder  folder

	live live

	// frames are the events that live has not taken.
	frames      []frame
	size, count int
	strays      []bus.JSON
	strayIndex  map[string]int
	unseen      []int
}

// ReadStream starts to read the streamed reply to r.
func (r *Request) ReadStream(body io.Reader) *Stream {
	s := &Stream{request: r, events: sse.NewReader(body), folder: r.api.newFolder(r), strayIndex: map[string]int{}}
	s.live = live{Stream: s, items: map[int]*liveItem{}, stopped: true}
	return s
}

// Next reads one event. The error is io.EOF after a whole reply, and a *Failure for the provider's own.
func (s *Stream) Next() error {
	ev, err := s.events.Next()
	switch p := s.folder.progress(); {
	case err != nil && (p.ended || p.complete && errors.Is(err, io.EOF)):
		return io.EOF
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	case err != nil:
		return err
	}
	if s.size, s.count = s.size+len(ev.Raw), s.count+1; s.size > maxStreamBytes || s.count > maxStreamEvents {
		return errors.New("it passed the limit of 128 MiB or 1,048,576 events")
	}
	f := frame{Event: ev, item: noItem}
	if err := s.add(&f); err != nil {
		return fmt.Errorf("event %d cannot be read: %w", s.count, err)
	}
	if !f.hidden {
		s.frames = append(s.frames, f)
	}
	return nil
}

func (s *Stream) add(f *frame) error {
	switch string(bytes.TrimSpace(f.Data)) {
	case "":
		return nil
	case doneMarker:
		f.ends = true
		// Only in Chat Completions does the marker alone end a reply.
		if chat, ok := s.folder.(*chatFolder); ok {
			chat.ended = true
		}
		return nil
	}
	data, err := parse(f.Data)
	if err != nil {
		return err
	}
	if f.Name == "error" || data.Text("type") == "error" || data.Has("error") {
		return &Failure{f.Data}
	}
	if err := s.folder.add(f, data); err != nil {
		return err
	}
	if others := view(data, f.known); len(others) > 0 {
		text := others.JSON()
		if f.stray = s.strayIndex[string(text)]; f.stray == 0 {
			s.strays = append(s.strays, text)
			f.stray, s.strayIndex[string(text)] = len(s.strays), len(s.strays)
		}
	}
	return nil
}

// Ended reports whether the stream's last event has come.
func (s *Stream) Ended() bool { return s.folder.progress().ended }

// Usage returns the usage reported so far, or nil.
func (s *Stream) Usage() *bus.Usage { return s.request.api.usageOf(s.folder.progress().usage) }

// UsageIsFinal reports whether the provider has given the usage of the whole reply.
func (s *Stream) UsageIsFinal() bool { return s.folder.progress().finalUsage }

// Generated returns the bytes of text that Usage does not count yet.
func (s *Stream) Generated() int { return s.folder.progress().generated }

// Reply returns the reply, once Next has returned io.EOF.
func (s *Stream) Reply() (*Reply, error) {
	body, unseen, err := s.folder.reply()
	if err != nil {
		return nil, err
	}
	if s.request.CheckTool != nil {
		// Clients differ in how they join a call's events, so they get new ones, made from the call that is checked.
		for i, item := range body.Items(s.request.api.items) {
			if holdsCall(rawjson.ObjectOf(item)) {
				unseen = append(unseen, i)
			}
		}
	}
	s.unseen, body = unseen, body.With(straysMember, nil)
	output := view(body, s.request.api.envelope)
	if len(s.strays) > 0 {
		output = output.With(straysMember, rawjson.List(s.strays...))
	}
	return &Reply{Output: output.JSON(), Usage: s.Usage(), request: s.request, body: body, stream: s}, nil
}

// finish returns the events that the caller has not had, for the reply as the hooks left it.
func (s *Stream) finish(was, now object, strays []bus.JSON, untouched bool) ([]byte, error) {
	l, api := &s.live, s.request.api
	rewritten := append(l.changedItems(), s.unseen...)
	before, after := was.Items(api.items), now.Items(api.items)
	switch {
	case untouched && (l.verbatim || !l.started && len(rewritten) == 0):
		return encode(l.remaining(nil)), nil
	case l.started && (l.verbatim || len(before) != len(after)):
		return nil, errAlreadySent
	case len(before) != len(after):
		return encode(api.render(s.request, now)), nil
	}
	changed, rendered := make([]bool, len(after)), make([][]frame, len(after))
	for _, i := range rewritten {
		changed[i] = true
	}
	for i := range after {
		if changed[i] = changed[i] || !same(before[i], after[i]); changed[i] {
			var err error
			if rendered[i], err = l.rest(i, objectAt(before, i), objectAt(after, i)); err != nil {
				return nil, err
			}
		}
	}
	frames := l.remaining(changed)
	for i, f := range frames {
		// If hooks added or removed entries, it is not known which is which, and all go.
		if f.stray > 0 && (len(strays) != len(s.strays) || !same(strays[f.stray-1], s.strays[f.stray-1])) {
			var others object
			if len(strays) == len(s.strays) {
				others = rawjson.ObjectOf(strays[f.stray-1])
			}
			data, err := merge(rawjson.ObjectOf(f.Data), f.known, others)
			if err != nil {
				return nil, err
			}
			frames[i] = f.with(data)
		}
	}
	return encode(s.folder.numbered(s.folder.rewrite(frames, was, now, changed, rendered))), nil
}

// kindOf returns an event's type, which stands in its data and as its name.
func kindOf(f *frame, data object) string {
	return cmp.Or(data.Text("type"), strings.TrimSpace(f.Name))
}

// replaceItems puts the new events of each changed item where its first one stood,
// drops its others, and passes the events of no item through envelope.
func replaceItems(frames []frame, changed []bool, rendered [][]frame, envelope func(frame) frame) []frame {
	out, placed := make([]frame, 0, len(frames)), make([]bool, len(changed))
	for _, f := range frames {
		switch {
		case f.item == noItem:
			out = append(out, envelope(f))
		case !changed[f.item]:
			out = append(out, f)
		case !placed[f.item]:
			out, placed[f.item] = append(out, rendered[f.item]...), true
		}
	}
	return out
}
