package modelapi_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/bus/unstable/sse"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// script is a reply in pieces: reasoning, text, and the arguments of calls to the tools t0, t1 and so on.
type script struct {
	reasoning, text []string
	calls           [][]string
}

func (s script) events(api string) []string {
	return map[string]func() []string{"chat": s.chat, "responses": s.responses, "messages": s.messages}[api]()
}

func quoted(pieces ...string) string { return string(bus.String(strings.Join(pieces, ""))) }

func (s script) chat() []string {
	deltas := []string{`{"delta":{"role":"assistant","content":""}}`}
	for _, piece := range s.reasoning {
		deltas = append(deltas, `{"delta":{"content":null,"reasoning_content":`+quoted(piece)+`}}`)
	}
	for _, piece := range s.text {
		deltas = append(deltas, `{"delta":{"content":`+quoted(piece)+`}}`)
	}
	for i, call := range s.calls {
		deltas = append(deltas, fmt.Sprintf(`{"delta":{"tool_calls":[{"index":%d,"id":"call_%[1]d","type":"function","function":{"name":"t%[1]d","arguments":""}}]}}`, i))
		for _, piece := range call {
			deltas = append(deltas, fmt.Sprintf(`{"delta":{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}}`, i, quoted(piece)))
		}
	}
	stream := chatStream(append(deltas, `{"delta":{},"finish_reason":"tool_calls"}`)...)
	return eventsIn(strings.ReplaceAll(stream, `{"delta"`, `{"index":0,"delta"`))
}

func (s script) messages() (events []string) {
	add := func(kind, members string) {
		events = append(events, fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, members))
	}
	index := 0
	block := func(start, delta string, pieces []string, last ...string) {
		add("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, index, start))
		for _, piece := range pieces {
			add("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":{%s:%s}`, index, delta, quoted(piece)))
		}
		for _, delta := range last {
			add("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, index, delta))
		}
		add("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
		index++
	}
	add("message_start", `,"message":{"id":"m","role":"assistant","content":[],"usage":{"input_tokens":3}}`)
	block(`{"type":"thinking","thinking":"","signature":""}`, `"type":"thinking_delta","thinking"`, s.reasoning, `{"type":"signature_delta","signature":"c2ln"}`)
	block(`{"type":"text","text":""}`, `"type":"text_delta","text"`, s.text)
	for i, call := range s.calls {
		block(fmt.Sprintf(`{"type":"tool_use","id":"call_%d","name":"t%[1]d","input":{}}`, i), `"type":"input_json_delta","partial_json"`, call)
	}
	add("message_delta", `,"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":4}`)
	add("message_stop", "")
	return events
}

func (s script) responses() (events []string) {
	var items []string
	add := func(kind, members string) {
		events = append(events, fmt.Sprintf("event: response.%s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d,%s}\n\n", kind, len(events), members))
	}
	at := func(kind, members string) { add(kind, fmt.Sprintf(`"output_index":%d,%s`, len(items), members)) }
	text := func(subject, place, name string, pieces []string) {
		for _, piece := range pieces {
			at(subject+".delta", place+`"delta":`+quoted(piece))
		}
		at(subject+".done", place+quoted(name)+":"+quoted(pieces...))
	}
	done := func(item string) {
		at("output_item.done", `"item":`+item)
		items = append(items, item)
	}
	withPart := func(item, list, partSubject, kind, subject string, pieces []string) {
		place, part := `"`+list+`_index":0,`, `{"type":"`+kind+`","text":`+quoted(pieces...)+`}`
		at("output_item.added", `"item":{`+item+`,"`+list+`":[]}`)
		at(partSubject+".added", place+`"part":{"type":"`+kind+`","text":""}`)
		text(subject, place, "text", pieces)
		at(partSubject+".done", place+`"part":`+part)
		done(`{` + item + `,"` + list + `":[` + part + `]}`)
	}
	add("created", `"response":{"id":"r","output":[]}`)
	withPart(`"type":"reasoning","id":"rs_1"`, "summary", "reasoning_summary_part", "summary_text", "reasoning_summary_text", s.reasoning)
	withPart(`"type":"message","id":"msg_1","role":"assistant"`, "content", "content_part", "output_text", "output_text", s.text)
	for i, call := range s.calls {
		item := fmt.Sprintf(`{"type":"function_call","call_id":"call_%d","name":"t%[1]d","arguments":`, i)
		at("output_item.added", `"item":`+item+`""}`)
		text("function_call_arguments", "", "arguments", call)
		done(item + quoted(call...) + "}")
	}
	add("completed", `"response":{"id":"r","output":[`+strings.Join(items, ",")+`],"usage":{"input_tokens":3,"output_tokens":4}}`)
	return events
}

func eventsIn(stream string) []string {
	events := strings.SplitAfter(stream, "\n\n")
	return events[:len(events)-1]
}

// reading is a stream as its reader takes it in.
type reading struct {
	// output is the reply put together, deltas its texts and arguments joined, and outline its other events.
	output, deltas string
	outline        []string
}

func deltasOf(t *testing.T, stream string) (deltas string, outline []string) {
	t.Helper()
	var joined strings.Builder
	sequence := -1.0
	for events := sse.NewReader(strings.NewReader(stream)); ; {
		event, err := events.Next()
		if err != nil {
			return joined.String(), outline
		}
		data := rawjson.ObjectOf(event.Data)
		if data.Has("sequence_number") {
			was := sequence
			must(fmt.Sscan(string(data.Get("sequence_number")), &sequence))
			require.Greater(t, sequence, was)
		}
		delta := data.Object("delta")
		if choices := data.Items("choices"); len(choices) > 0 {
			delta = rawjson.ObjectOf(choices[0]).Object("delta")
		}
		joined.WriteString(data.Text("delta"))
		for _, name := range []string{"reasoning_content", "content", "thinking", "text", "partial_json"} {
			joined.WriteString(delta.Text(name))
		}
		for _, call := range delta.Items("tool_calls") {
			joined.WriteString(rawjson.ObjectOf(call).Object("function").Text("arguments"))
		}
		if kind := event.Name + delta.Text("role"); kind != "" && !strings.HasSuffix(kind, "delta") {
			outline = append(outline, kind)
		}
	}
}

func read(t *testing.T, api, stream string) (r reading) {
	t.Helper()
	endpoint, _, _ := wire.Find(paths[api])
	folded := must(endpoint.ParseRequest([]byte(streaming))).ReadStream(strings.NewReader(stream))
	for err := error(nil); !errors.Is(err, io.EOF); err = folded.Next() {
		require.NoError(t, err, stream)
	}
	r.output = string(must(folded.Reply()).Output)
	r.deltas, r.outline = deltasOf(t, stream)
	return r
}

// streamFrom is a provider that answers with a stream.
type streamFrom struct{ io.ReadCloser }

func (s streamFrom) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: s.ReadCloser}, nil
}

// lockstep is a transport that releases after each read of body.
func lockstep(t *testing.T, hooks *hooktest.Server, options modelapi.Options, body io.ReadCloser) *setup {
	options.Base = streamFrom{body}
	s := &setup{t: t, transport: must(modelapi.NewTransport(hooks.Client, options))}
	s.transport.SetPace(0, time.Hour)
	t.Cleanup(s.transport.Wait)
	return s
}

// stepwise makes a call whose reply arrives in the given stretches.
func stepwise(t *testing.T, hooks *hooktest.Server, options modelapi.Options, api string, stretches ...string) reply {
	t.Helper()
	readers := make([]io.Reader, len(stretches))
	for i, stretch := range stretches {
		readers[i] = strings.NewReader(stretch)
	}
	body := io.NopCloser(io.MultiReader(readers...))
	return lockstep(t, hooks, options, body).post(paths[api], streaming, modelapi.RunHeader, `{"session":"s-1"}`)
}

// conversation is a call whose provider sends only what the test lets it.
type conversation struct {
	t        *testing.T
	events   []string
	sends    chan string
	response chan *http.Response
	body     io.Reader
	got      strings.Builder
}

func converse(t *testing.T, hooks *hooktest.Server, options modelapi.Options, api string, events []string, keepAlive time.Duration) *conversation {
	c := &conversation{t: t, events: events, sends: make(chan string, 16), response: make(chan *http.Response, 1)}
	reader, writer := io.Pipe()
	s := lockstep(t, hooks, options, reader)
	s.transport.SetPace(0, keepAlive)
	t.Cleanup(func() { _ = writer.Close() })
	go func() {
		for {
			select {
			case text := <-c.sends:
				if _, _ = io.WriteString(writer, text); text == "" {
					_ = writer.Close()
				}
			case <-t.Context().Done():
				return
			}
		}
	}()
	req := s.newRequest("POST", paths[api], streaming)
	go func() {
		response, _ := s.transport.RoundTrip(req) //nolint:bodyclose // The test's context ends it.
		c.response <- response
	}()
	return c
}

// sendThrough sends the events up to the first that holds text.
func (c *conversation) sendThrough(text string) {
	for i, event := range c.events {
		if strings.Contains(event, text) {
			c.sends <- strings.Join(c.events[:i+1], "")
			c.events = c.events[i+1:]
			return
		}
	}
	c.t.Fatalf("no event holds %q", text)
}

func (c *conversation) reader() io.Reader {
	if c.body == nil {
		c.body = (<-c.response).Body
	}
	return c.body
}

// await reads until the stream, or its deltas joined, holds text, and returns the stream so far.
func (c *conversation) await(text string) string {
	c.t.Helper()
	for buffer := make([]byte, 1<<16); ; {
		if deltas, _ := deltasOf(c.t, c.got.String()); strings.Contains(deltas+c.got.String(), text) {
			return c.got.String()
		}
		n, err := c.reader().Read(buffer)
		require.NoError(c.t, err, c.got.String())
		c.got.Write(buffer[:n])
	}
}

// finish sends the other events, and returns the whole stream.
func (c *conversation) finish() string {
	c.sends <- strings.Join(c.events, "")
	c.sends <- ""
	must(io.Copy(&c.got, c.reader()))
	return c.got.String()
}
