package gateway

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/headers"
)

// The SDK's HTTP binding tells the mode and maps the headers. Its JSON codec is
// not used: it takes one of two repeated keys in silence, and respells the data.

// modeOf counts a request that names no mode as structured, as NATS messages are.
func modeOf(header http.Header) bus.Mode {
	if cehttp.NewMessage(header, nil).ReadEncoding() == binding.EncodingBinary {
		return bus.Binary
	}
	return bus.Structured
}

// structured returns a request in either mode as a structured CloudEvent, with all its faults.
func structured(ctx context.Context, header http.Header, body []byte) []byte {
	if modeOf(header) == bus.Structured {
		return body
	}
	// The SDK panics on this header, which names no attribute.
	header.Del("Ce-")
	e := envelope{header: header, text: append(make([]byte, 0, len(body)+512), '{')}
	// The mode is binary, and envelope returns no error.
	_ = cehttp.NewMessage(header, nil).ReadBinary(ctx, &e)
	if body = bytes.TrimLeft(body, "\ufeff"); bus.CheckJSON(body) == nil {
		return append(append(append(e.text, `"data":`...), body...), '}')
	}
	// Anything but one JSON value could add attributes if it were set in as it is.
	return append(base64.StdEncoding.AppendEncode(append(e.text, `"data_base64":"`...), body), `"}`...)
}

// envelope is a binding.BinaryWriter that writes attributes as JSON members.
type envelope struct {
	header http.Header
	text   []byte
}

func (e *envelope) SetAttribute(attribute spec.Attribute, _ any) error {
	if attribute.Kind() == spec.DataContentType {
		e.add(attribute.Name(), cehttp.ContentType)
		return nil
	}
	return e.SetExtension(attribute.Name(), nil)
}

func (e *envelope) SetExtension(name string, _ any) error {
	e.add(strings.ToLower(name), "Ce-"+name)
	return nil
}

// add writes each value of a header, where the SDK hands over the first alone,
// so that a repeated header is refused as a repeated key.
func (e *envelope) add(name, header string) {
	for _, value := range e.header.Values(header) {
		e.text = append(append(e.text, bus.String(name)...), ':')
		e.text = append(append(e.text, bus.String(headers.Attribute(value))...), ',')
	}
}

func (*envelope) Start(context.Context) error { return nil }
func (*envelope) SetData(io.Reader) error     { return nil }
func (*envelope) End(context.Context) error   { return nil }

func writeDecision(ctx context.Context, w http.ResponseWriter, status int, decision *bus.Decision, mode bus.Mode) {
	encoded := decision.Encode(mode)
	header := http.Header{cehttp.ContentType: {event.ApplicationCloudEventsJSON}}
	for name, values := range encoded.Header {
		header.Set(name, values[0])
	}
	// HTTP callers then need no list of the codes.
	if decision.Code.Transient() {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set(cehttp.ContentLength, strconv.Itoa(len(encoded.Data)))
	// A caller that has gone cannot be told.
	_ = cehttp.WriteResponseWriter(ctx, cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(encoded.Data))), status, w)
}
