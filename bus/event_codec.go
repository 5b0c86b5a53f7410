package bus

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus/unstable/outline"
)

// DecodeEvent reads an event in either mode from a message on a call subject.
// The event keeps slices of msg.Data.
//
// With an error it still returns an event, holding what could be read of the
// sender and the ids. The error never quotes the message, and wraps ErrTooLarge
// when a limit was passed.
func DecodeEvent(msg *nats.Msg) (*Event, error) {
	tenant, agent, point, subjectErr := ParseCallSubject(msg.Subject)
	event, err := decodeEvent(msg, tenant, agent, point)
	if subjectErr != nil {
		event.Point = point
		return event, subjectErr
	}
	return event, err
}

// ParseEvent reads a structured CloudEvent that came by another way than a call
// subject. Its type gives the point; Tenant and Agent are left empty. Errors are
// as for DecodeEvent.
func ParseEvent(text []byte) (*Event, error) {
	return decodeEvent(&nats.Msg{Data: text}, "", "", "")
}

// ParseData makes an event at point from the JSON of its data alone.
func ParseData(point Point, text []byte) (*Event, error) {
	event := &Event{Point: point, sent: new(sent)}
	var hasTarget bool
	if err := readData(text, eventDepth, func(r *reader) { hasTarget = r.data(&event.Data, event.sent) }); err != nil {
		return event, err
	}
	return event, event.finishData(hasTarget)
}

// envelope holds the attributes that are checked and not kept.
type envelope struct {
	specVersion, eventType, contentType string
}

func decodeEvent(msg *nats.Msg, tenant, agent string, point Point) (*Event, error) {
	event := &Event{Tenant: tenant, Agent: agent, Point: point, sent: new(sent)}
	var env envelope
	var hasTarget bool
	err := readCloudEvent(msg, eventDepth,
		func(r *reader, name []byte) { r.eventAttribute(event, &env, name) },
		func(r *reader) { hasTarget = r.data(&event.Data, event.sent) })
	if event.Point == "" {
		event.Point = env.point()
	}
	if err != nil {
		if event.ID == "" {
			event.ID = PeekID(msg)
		}
		return event, err
	}
	if err := env.check(event); err != nil {
		return event, err
	}
	if env.eventType == pieceType {
		if err := event.readPiece(); err != nil {
			return event, err
		}
	}
	return event, event.finishData(hasTarget)
}

func (r *reader) eventAttribute(event *Event, env *envelope, name []byte) {
	switch string(name) {
	case "specversion":
		env.specVersion = r.name("specversion")
	case "type":
		env.eventType = r.name("type")
	case "datacontenttype":
		env.contentType = r.name("datacontenttype")
	case "id":
		event.ID = r.name("id")
	case "source":
		event.Source = r.name("source")
	case "attemptid":
		event.AttemptID = r.name("attemptid")
	case "traceparent":
		event.Traceparent = r.name("traceparent")
	case "tracestate":
		event.Tracestate = r.name("tracestate")
	case "expirytime":
		event.Expires = r.time("expirytime")
	case "observe":
		event.Observe = r.booleanAttribute("observe")
	case "explain":
		event.Explain = r.booleanAttribute("explain")
	case "resumebycontent":
		event.ResumeByContent = r.booleanAttribute("resumebycontent")
	case "acceptchunks":
		event.AcceptChunks = r.booleanAttribute("acceptchunks")
	case "dataref":
		if r.string("dataref") != "" {
			r.fail(errors.New("dataref is refused: no hook could see the content that it points to"))
		}
	case "time":
		if at := r.time("time"); !at.IsZero() {
			event.sent.attributes = append(event.sent.attributes, member{"time", String(at.Format(time.RFC3339Nano))})
		}
	default:
		event.sent.attributes = append(event.sent.attributes, member{string(name), r.value("the CloudEvent")})
	}
}

func (r *reader) time(path string) time.Time {
	text := r.name(path)
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse(time.RFC3339Nano, strings.ToUpper(text))
	if err != nil {
		r.fail(fmt.Errorf("%s must be an RFC 3339 time with a zone, such as 2030-01-02T15:04:05Z", path))
	}
	return at
}

// booleanAttribute also takes the string form, which is all that a header can carry.
func (r *reader) booleanAttribute(path string) bool {
	if r.decoder.PeekKind() != '"' {
		return r.bool(path)
	}
	text := strings.ToLower(r.name(path))
	if text != "true" && text != "false" {
		r.fail(fmt.Errorf("%s must be true or false", path))
	}
	return text == "true"
}

func (env *envelope) point() Point {
	if env.eventType == pieceType {
		return AfterModel
	}
	name, hasPrefix := strings.CutPrefix(env.eventType, eventTypePrefix)
	name, hasSuffix := strings.CutSuffix(name, eventTypeSuffix)
	if point := Point(name); hasPrefix && hasSuffix && point.IsValid() {
		return point
	}
	return ""
}

func (env *envelope) check(event *Event) error {
	switch {
	case env.specVersion != specVersion:
		return errors.New(`specversion must be "1.0"`)
	case strings.TrimSpace(event.ID) == "":
		return errors.New("id is missing")
	case strings.TrimSpace(event.Source) == "":
		return errors.New("source is missing")
	case event.Point == "":
		return errors.New("type must be io.hookrail.<point>.v1, such as " + BeforeTool.EventType())
	case env.point() != event.Point:
		return fmt.Errorf("type must be %s on this subject", event.Point.EventType())
	case !isJSONContentType(env.contentType):
		return errors.New("datacontenttype must be application/json")
	}
	return nil
}

// PeekID returns the id of the CloudEvent in msg, reading no further than it
// must, or "" if there is none to be found.
func PeekID(msg *nats.Msg) (id string) {
	text := trimByteOrderMarks(msg.Data)
	if ModeOf(msg) == Binary {
		text, _ = headerAttributes(msg.Header)
	}
	// A bad event is what this is for.
	_ = readOutline(text, outline.Outline{Text: text}, func(r *reader) {
		r.object("", func(name []byte) {
			if string(name) == "id" {
				id, r.broken = r.name(""), true
			} else {
				r.value("")
			}
		})
	}, jsontext.AllowDuplicateNames(true))
	return id
}

// Encode returns the event as a message on its call subject. It fails if a value
// of type JSON is not valid, or with ErrTooLarge. It does not check required members.
func (e *Event) Encode(mode Mode) (*nats.Msg, error) {
	data, err := e.EncodeData()
	if err != nil {
		return nil, err
	}
	eventType := e.Point.EventType()
	if e.Piece != nil {
		eventType = pieceType
	}
	w := beginCloudEvent(len(data), eventType, e.Source, e.ID)
	w.string("attemptid", e.AttemptID)
	w.time("expirytime", e.Expires)
	w.string("traceparent", e.Traceparent)
	w.string("tracestate", e.Tracestate)
	w.flag("observe", e.Observe)
	w.flag("explain", e.Explain)
	w.flag("acceptchunks", e.AcceptChunks)
	w.flag("resumebycontent", e.ResumeByContent)
	for _, attribute := range e.origin().attributes {
		if string(attribute.value) != "null" {
			w.member(attribute)
		}
	}
	msg := newMessage(mode, &w, data)
	if len(msg.Data) > MaxEventBytes {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is 32 MiB", ErrTooLarge, len(msg.Data))
	}
	msg.Subject = CallSubject(e.Tenant, e.Agent, e.Point)
	return msg, nil
}
