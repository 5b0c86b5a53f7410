package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func FuzzChatStream(f *testing.F)      { fuzzStream(f, "chat") }
func FuzzResponsesStream(f *testing.F) { fuzzStream(f, "responses") }
func FuzzMessagesStream(f *testing.F)  { fuzzStream(f, "messages") }

// fuzzStream holds that a stream that is accepted gives valid JSON, comes back
// exactly if untouched, and once masked gives a reader no masked value.
func fuzzStream(f *testing.F, api string) {
	r := streamed(f, api)
	f.Add(fixture(f, api+".sse"))
	f.Add(string(r.Answer("to "+address, bus.Usage{})))
	f.Fuzz(func(t *testing.T, raw string) {
		reply, err := readAll(r.ReadStream(strings.NewReader(raw)))
		if err != nil {
			return
		}
		require.NoError(t, bus.CheckJSON(reply.Output))
		untouched := bodyOf(t, reply, reply.Output)
		if len(reply.stream.unseen) == 0 {
			require.Equal(t, raw, untouched)
		}
		masked, err := reply.Body(mask(reply.Output))
		if err != nil {
			return
		}
		again, err := readAll(r.ReadStream(bytes.NewReader(masked)))
		require.NoError(t, err, "%s", masked)
		require.NotContains(t, string(again.Output), address)
	})
}

// maskingText holds all of a text from where the address could start.
type maskingText struct{ held string }

func (*maskingText) Mode() bus.StreamMode { return bus.StreamLive }

func (m *maskingText) Next(_ context.Context, added string, last bool) (string, error) {
	text := strings.ReplaceAll(m.held+added, address, "[R]")
	end := strings.LastIndexByte(text, address[0])
	if last || end < 0 || !strings.HasPrefix(address, text[end:]) {
		end = len(text)
	}
	m.held = text[end:]
	return text[:end], nil
}

// FuzzLiveStream holds that no order of events gives a live reader a masked value.
func FuzzLiveStream(f *testing.F) {
	apis := slices.Sorted(maps.Keys(paths))
	for i, api := range apis {
		f.Add(uint8(i), fixture(f, api+".sse"))
	}
	f.Fuzz(func(t *testing.T, which uint8, raw string) {
		r := streamed(t, apis[int(which)%len(apis)])
		if sent, err := maskLive(t, r, raw); err == nil {
			if again, err := readAll(r.ReadStream(bytes.NewReader(sent))); err == nil {
				require.NotContains(t, string(again.Output), address)
			}
		}
	})
}

// maskLive returns all that the caller of a live stream is sent.
func maskLive(t *testing.T, r *Request, raw string) (sent []byte, err error) {
	stream := r.ReadStream(strings.NewReader(raw))
	stream.GoLive(func() Text { return &maskingText{} })
	for ; err == nil; err = stream.Next() {
		events, _ := stream.Release(t.Context())
		sent = append(sent, events...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	reply, err := stream.Reply()
	if err != nil {
		return nil, err
	}
	rest, err := reply.Body(mask(reply.Output))
	return append(sent, rest...), err
}

func TestAnEventWithANameAndNoDataChangesNothingInALiveStream(t *testing.T) {
	for api := range paths {
		r, raw := streamed(t, api), fixture(t, api+".sse")
		read := func(raw string) string {
			sent, err := maskLive(t, r, raw)
			require.NoError(t, err)
			reply, err := readAll(r.ReadStream(bytes.NewReader(sent)))
			require.NoError(t, err)
			return string(reply.Output)
		}
		bare := "event: ping\n\n"
		for line := range strings.Lines(raw) {
			if strings.HasPrefix(line, "event:") {
				bare += line + "\n"
			}
		}
		require.JSONEq(t, read(raw), read(bare+raw), api)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"model":"m", "system":"` + address + `","tools":[{"type":"mcp","headers":{}}],` +
		`"messages":[{"content":[{"type":"thinking","thinking":"` + address + `","signature":"s"}]}],"stream":true}`)
	f.Fuzz(func(t *testing.T, raw string) {
		for api := range paths {
			r, err := parseRequest(api, raw)
			if err != nil {
				continue
			}
			if body, err := r.Body(mask(r.Model.Prompt)); err == nil {
				require.NotContains(t, string(request(t, api, string(body)).Model.Prompt), address)
			}
		}
	})
}

func BenchmarkStreamOf1000Deltas(b *testing.B) {
	for api := range paths {
		raw := fixture(b, api+".sse")
		start := strings.LastIndex(raw[:strings.Index(raw, `write to bo@exam"`)], "\n\n")
		end := start + 1 + strings.Index(raw[start+1:], "\n\n")
		raw = raw[:start] + strings.Repeat(raw[start:end], 1000) + raw[end:]
		b.Run(api, func(b *testing.B) {
			r := streamed(b, api)
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				reply := fold(b, r, raw)
				bodyOf(b, reply, mask(reply.Output))
			}
		})
	}
}
