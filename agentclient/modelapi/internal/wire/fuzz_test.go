package wire

import (
	"bytes"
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
