package bus

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus/unstable/headers"
)

// Mode is how a CloudEvent is laid out in a NATS message.
type Mode int

// In structured mode the body is the whole CloudEvent. In binary mode the body
// is its data, and each attribute is a ce- header.
const (
	Structured Mode = iota
	Binary
)

const (
	specVersion     = "1.0"
	jsonContentType = "application/json"
	headerPrefix    = "ce-"

	// The levels of a message's data that lie above users' own JSON: data and
	// tool in an event; data, changes and tool in a decision.
	eventDepth    = 2
	decisionDepth = 3
)

// ModeOf tells the mode of a message. Senders that follow the released NATS
// binding set no header at all, so structured is the default.
func ModeOf(msg *nats.Msg) Mode {
	mode := Structured
	for name, values := range msg.Header {
		if strings.EqualFold(name, "content-type") && len(values) > 0 &&
			strings.HasPrefix(strings.ToLower(strings.TrimSpace(values[0])), "application/cloudevents") {
			return Structured
		}
		if strings.EqualFold(name, headerPrefix+"specversion") {
			mode = Binary
		}
	}
	return mode
}

// readCloudEvent walks a message in either mode. It calls attribute for each
// context attribute and data for the data; each must consume one value.
func readCloudEvent(msg *nats.Msg, depth int, attribute func(r *reader, name []byte), data func(*reader)) error {
	if ModeOf(msg) == Structured {
		return readStructured(msg.Data, depth, attribute, data)
	}
	attributes, err := headerAttributes(msg.Header)
	if err != nil {
		return err
	}
	err = read(attributes, func(r *reader) {
		r.object("the ce- headers", func(name []byte) { attribute(r, name) })
	})
	if err != nil {
		return err
	}
	return readData(msg.Data, depth, data)
}

func readStructured(text []byte, depth int, attribute func(r *reader, name []byte), data func(*reader)) error {
	var hasData bool
	var encoded string
	err := readWithinLimits(trimByteOrderMarks(text), depth+1, func(r *reader) {
		r.object("the CloudEvent", func(name []byte) {
			switch string(name) {
			case "data":
				hasData = r.decoder.PeekKind() != 'n'
				data(r)
			case "data_base64":
				encoded = r.string("data_base64")
			default:
				attribute(r, name)
			}
		})
	})
	if err != nil || encoded == "" {
		return err
	}
	if hasData {
		return errors.New("data and data_base64 cannot both be given")
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return errors.New("data_base64 is not base64")
	}
	return readData(decoded, depth, data)
}

func readData(text []byte, depth int, data func(*reader)) error {
	return readWithinLimits(trimByteOrderMarks(text), depth, data)
}

// Windows shells put a mark before piped text, and some hosts add a second.
func trimByteOrderMarks(text []byte) []byte { return bytes.TrimLeft(text, "\ufeff") }

// headerAttributes turns binary-mode headers into a JSON object, so that both
// modes share one reader. A header given twice shows there as a repeated key.
func headerAttributes(header nats.Header) (JSON, error) {
	w := writer{make([]byte, 0, 256)}
	w.begin()
	hasContentType := false
	for name := range header {
		hasContentType = hasContentType || strings.EqualFold(name, headerPrefix+"datacontenttype")
	}
	for name, values := range header {
		name = strings.ToLower(name)
		attribute, isAttribute := strings.CutPrefix(name, headerPrefix)
		if name == "content-type" && !hasContentType {
			attribute, isAttribute = "datacontenttype", true
		}
		if !isAttribute {
			continue
		}
		for _, value := range values {
			w.member(member{attribute, String(headers.Attribute(value))})
		}
	}
	w.end()
	if len(w.buf) > maxRunBytes {
		return nil, fmt.Errorf("the ce- headers are %w: the limit is 64 KiB", ErrTooLarge)
	}
	return w.buf, nil
}

// newMessage lays out a CloudEvent. w holds the open object of its attributes.
func newMessage(mode Mode, w *writer, data JSON) *nats.Msg {
	if mode == Structured {
		w.raw("data", data)
		w.end()
		return &nats.Msg{Data: w.buf}
	}
	w.end()
	header := nats.Header{"Content-Type": {jsonContentType}}
	// The attributes were written just now, so this cannot fail.
	_ = read(w.buf, func(r *reader) {
		r.object("", func(name []byte) {
			value := r.value("")
			if len(value) > 0 && value[0] == '"' {
				value = unquote(value)
			}
			if string(name) != "datacontenttype" {
				header[headerPrefix+percentEncode(name)] = []string{percentEncode(value)}
			}
		})
	})
	return &nats.Msg{Header: header, Data: data}
}

// percentEncode escapes what the binding requires: space, quote, percent and all but printable ASCII.
func percentEncode(value []byte) string {
	var out strings.Builder
	for _, c := range value {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// beginCloudEvent starts an envelope, with room for size more bytes.
func beginCloudEvent(size int, eventType, source, id string) writer {
	w := writer{make([]byte, 0, size+256+len(source)+len(id))}
	w.buf = append(w.buf, `{"specversion":"1.0"`...)
	w.string("id", id)
	w.string("source", source)
	w.string("type", eventType)
	w.buf = append(w.buf, `,"datacontenttype":"application/json"`...)
	return w
}

func isJSONContentType(contentType string) bool {
	if contentType == "" || contentType == jsonContentType {
		return true
	}
	media, _, err := mime.ParseMediaType(contentType)
	return err == nil && (media == jsonContentType || media == "text/json" || strings.HasSuffix(media, "+json"))
}
