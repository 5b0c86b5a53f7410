package bus_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

const (
	toolSubject = "hookrail.call.acme.bot.before_tool"
	attributes  = `"specversion":"1.0","id":"e-1","source":"/bot","type":"io.hookrail.before_tool.v1"`
	plainData   = `{"tool":{"name":"t"}}`
)

func structured(data string) string { return `{` + attributes + `,"data":` + data + `}` }

func decode(body string) (*bus.Event, error) {
	return bus.DecodeEvent(&nats.Msg{Subject: toolSubject, Data: []byte(body)})
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestBadEventsAreNamedAndNotQuoted(t *testing.T) {
	args := func(value string) string { return structured(`{"tool":{"name":"t","args":` + value + `}}`) }
	for body, want := range map[string]string{
		args(`{"SECRET":NaN}`):                     "NaN or Infinity, which JSON does not have, at byte 128, in data.tool.args",
		args(`{"SECRET":-Infinity}`):               "NaN or Infinity",
		args(`{"SECRET":1,"SECRET":2}`):            "a repeated key at byte",
		args(`{"SECRET":1,"\u0053ECRET":2}`):       "a repeated key",
		args(`{"a":"SECRET"}`)[:130]:               "cut off",
		args(`"SECRET` + "\xff" + `"`):             "not UTF-8",
		args(nested(257)):                          "256 levels",
		args(`1`) + `SECRET`:                       "more follows",
		``:                                         "cut off",
		`["SECRET"]`:                               "must be an object",
		structured(`"SECRET"`):                     "data must be an object",
		structured(`null`):                         "data is missing",
		structured(`{"tool":{"name":" "}}`):        "data.tool.name is missing",
		structured(`{"tool":{"name":["SECRET"]}}`): "data.tool.name must be a string",
		structured(`{"tool":{"name":"a"},"tool":{"name":"SECRET"}}`):                 "a repeated key",
		structured(`{"tool":{"name":"t","paths":[1]}}`):                              "must be a string",
		structured(`{"tool":{"name":"t"},"extra":[]}`):                               "data.extra must be an object",
		structured(`{"tool":{"name":"t"},"result":{"usage":{"input_tokens":-1}}}`):   "input_tokens must be from 0",
		structured(`{"tool":{"name":"t"},"model":{"iteration":1.5}}`):                "whole number",
		structured(`{"tool":{"name":"` + strings.Repeat("SECRET", 700) + `"}}`):      "the limit is 4096 bytes",
		`{` + attributes + `,"dataref":"https://SECRET","data":` + plainData + `}`:   "dataref is refused",
		`{` + attributes + `,"expirytime":"SECRET","data":` + plainData + `}`:        "RFC 3339",
		`{` + attributes + `,"datacontenttype":"text/xml","data":` + plainData + `}`: "application/json",
		`{` + attributes + `,"data_base64":"e30=","data":` + plainData + `}`:         "cannot both",
		strings.Replace(structured(plainData), "1.0", "0.3", 1):                      "specversion",
		strings.Replace(structured(plainData), "before", "after", 1):                 "on this subject",
		strings.Replace(structured(plainData), `"e-1"`, "null", 1):                   "id is missing",
	} {
		event, err := decode(body)
		require.ErrorContains(t, err, want, "%.200s", body)
		assert.NotContains(t, err.Error(), "SECRET")
		assert.Equal(t, "acme", event.Tenant)
	}
}

func TestABadEventStillGivesItsID(t *testing.T) {
	event, err := decode(`{"data":{"a":1,"a":2},` + attributes + `}`)
	require.Error(t, err)
	assert.Equal(t, "e-1", event.ID)
}

func TestSpellingsOfOneEvent(t *testing.T) {
	binary := func(header nats.Header) *nats.Msg { return &nats.Msg{Header: header, Data: []byte(plainData)} }
	for name, msg := range map[string]*nats.Msg{
		"two marks":         {Data: []byte("\ufeff\ufeff" + structured(plainData) + "\r\n")},
		"base64":            {Data: []byte(`{` + attributes + `,"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(plainData)) + `"}`)},
		"nulls":             {Data: []byte(`{` + attributes + `,"dataref":null,"time":null,"data":{"run":null,"tool":{"name":"t","paths":null}}}`)},
		"deep enough":       {Data: []byte(structured(`{"tool":{"name":"t","args":` + nested(256) + `}}`))},
		"brackets in text":  {Data: []byte(structured(`{"tool":{"name":"t","args":"\\\"` + strings.Repeat("[", 999) + `"}}`))},
		"content type wins": {Header: nats.Header{"content-type": {"Application/CloudEvents+json"}, "ce-specversion": {"1.0"}}, Data: []byte(structured(plainData))},
		"quoted":            binary(nats.Header{"ce-specversion": {`"1.0"`}, "ce-id": {`"e\-%31"`}, "ce-source": {"/bot"}, "ce-type": {"io.hookrail.before_tool.v1"}}),
		"binary":            binary(nats.Header{"CE-SpecVersion": {"1.0"}, "Ce-Id": {"e%2D1"}, "ce-source": {"/100%"}, "ce-type": {"io.hookrail.before_tool.v1"}}),
	} {
		msg.Subject = toolSubject
		event, err := bus.DecodeEvent(msg)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"e-1", "t"}, []string{event.ID, event.Tool.Name}, name)
	}
}

func fullEvent() *bus.Event {
	usage := bus.Usage{InputTokens: 9, OutputTokens: 8, CachedInputTokens: 7, CacheWriteTokens: 1, CacheWrite1hTokens: 1}
	return &bus.Event{
		Tenant: "acme", Agent: "bot", Point: bus.AfterTool, ID: "urn:uuid:1 \"é\"\r\n%41", Source: "/bot",
		Expires: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), Traceparent: "tp", Tracestate: "ts", Observe: true, Explain: true, AcceptChunks: true,
		Data: bus.Data{
			CallID:  "c",
			Run:     bus.Run{ID: "1", Session: "2", Thread: "3", Stream: "4", Namespace: "5", Project: "6", Role: "7", Phase: "8", User: "9", Cwd: "/", Context: bus.JSON(`{"a":1}`)},
			Tool:    bus.Tool{Name: "a.b c", Args: bus.JSON(`{"n":12.0}`), Paths: []string{"a", "b"}, Annotations: bus.Annotations{Destructive: true, ReadOnly: true, Kind: "shell"}},
			Model:   bus.Model{Name: "m", Prompt: bus.JSON(`"p"`), Iteration: 1, ContextTokens: 2, MaxOutputTokens: 3, RunUsage: usage},
			Handoff: bus.Handoff{Target: "t", Reason: "r", Context: bus.JSON(`[]`), From: "f"},
			Result:  bus.Result{Output: bus.JSON(`null`), Error: "e", DurationMS: 1.5, Usage: &usage, HandledBy: "h"},
			Extra:   bus.JSON(`{}`),
		},
	}
}

func TestEveryMemberSurvivesBothModes(t *testing.T) {
	for _, mode := range []bus.Mode{bus.Structured, bus.Binary} {
		msg, err := fullEvent().Encode(mode)
		require.NoError(t, err)
		assert.Equal(t, mode, bus.ModeOf(msg))
		event, err := bus.DecodeEvent(msg)
		require.NoError(t, err)
		assert.EqualExportedValues(t, fullEvent(), event)
	}
}

func TestTheCloudEventsSDKReadsAllThreeMessages(t *testing.T) {
	event := fullEvent()
	msg, err := event.Encode(bus.Structured)
	require.NoError(t, err)
	for eventType, text := range map[string][]byte{
		"io.hookrail.after_tool.v1": msg.Data,
		"io.hookrail.decision.v1":   fullDecision().Encode(bus.Structured).Data,
		"io.hookrail.record.v1":     fullRecord().Encode(),
	} {
		var read cloudevents.Event
		require.NoError(t, json.Unmarshal(text, &read))
		require.NoError(t, read.Validate())
		assert.Equal(t, eventType, read.Type())
	}
	data, err := event.EncodeData()
	require.NoError(t, err)
	tagged, err := json.Marshal(event.Data)
	require.NoError(t, err)
	assert.JSONEq(t, string(tagged), string(data), "the struct tags and the encoder must agree")
}

func TestOnlyWhatChangedIsRewritten(t *testing.T) {
	const data = `{"new":[1.0],"tool":{"x":1e2,"args":{"a":1},"name":"t\ud83d","paths":[]}, "run":{"org":"<&>"}}`
	event, err := decode(`{` + attributes + `,"partitionkey":"k","data":` + data + `}`)
	require.NoError(t, err)
	same, err := event.Encode(bus.Structured)
	require.NoError(t, err)
	assert.Contains(t, string(same.Data), `"partitionkey":"k","data":`+data)

	changed := event.Clone()
	changed.Tool.Args = bus.JSON(`2`)
	assert.Equal(t, bus.Changes{Tool: bus.JSON(`{"x":1e2,"args":2,"name":"t\ud83d","paths":[]}`)}, changed.ChangesSince(event))
	assert.Equal(t, `{"a":1}`, string(changed.AsSent().Tool.Args))
}

func TestAChangeLandsOnItsOwnMemberWhenAnotherHasTheSameText(t *testing.T) {
	event, err := decode(`{` + attributes + `,"data":{"tool":{"x":{"a":1},"args":{"a":1},"name":"t"}}}`)
	require.NoError(t, err)
	changed := event.Clone()
	changed.Tool.Args = bus.JSON(`2`)
	assert.Equal(t, `{"x":{"a":1},"args":2,"name":"t"}`, string(changed.ChangesSince(event).Tool))
}

func TestAValueCannotAddMembers(t *testing.T) {
	event := fullEvent()
	event.Tool.Args = bus.JSON(`1,"name":"other"`)
	_, err := event.Encode(bus.Structured)
	require.ErrorContains(t, err, "tool.args")
}

func TestProvidersOwnUsageIsNotZeroTokens(t *testing.T) {
	event, err := bus.ParseData(bus.AfterModel, []byte(`{"model":{"name":"m"},"result":{"usage":{"prompt_tokens":90,"input_tokens":null}}}`))
	require.NoError(t, err)
	assert.Nil(t, event.Result.Usage)
}

func TestSubjects(t *testing.T) {
	for _, subject := range []string{"hookrail.call.acme.bot", "hookrail.call.acme.bot.during", "hookrail.call.ac:me.bot.before_tool", toolSubject + ".x"} {
		_, err := bus.DecodeEvent(&nats.Msg{Subject: subject, Data: []byte(structured(plainData))})
		require.Error(t, err, subject)
	}
	for subject, want := range map[string]bool{
		"_INBOX.a.1": true, "_INBOX_acme.1": true, "_R_.x.y": true,
		"": false, "$KV.HOOKRAIL.k": false, "hookrail.audit.a.b.c": false, "_INBOX.>": false, "_INBOX." + strings.Repeat("x", 600): false,
	} {
		assert.Equal(t, want, bus.IsInbox(subject), subject)
	}
}

func TestConnectErrorsHideCredentials(t *testing.T) {
	for _, url := range []string{"nats://user:hunter2@127.0.0.1:1", "nats://user:hunter2%zz@127.0.0.1:1"} {
		_, err := bus.Connection{URL: url}.Connect()
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// FuzzDecodeEvent holds the decoder to the standard library's reading, and to its own encoder.
func FuzzDecodeEvent(f *testing.F) {
	full := fullEvent()
	full.Point = bus.BeforeTool
	msg, err := full.Encode(bus.Structured)
	require.NoError(f, err)
	f.Add(msg.Data)
	f.Add([]byte(structured(`{"tool":{"name":"t","args":"ok \ud83d"},"run":{"x":[1, 2]}}`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		event, err := decode(string(body))
		record := bus.Record{Event: bus.EventRef{ID: event.ID}, Run: event.Run, Name: event.Name()}
		require.True(t, json.Valid(record.Encode()))
		if err != nil {
			refusal := event.Refused(err)
			_, err = bus.DecodeDecision(refusal.Encode(bus.Structured))
			require.NoError(t, err)
			return
		}
		require.True(t, json.Valid([]byte(strings.TrimLeft(string(body), "\ufeff"))))
		event.Tool.Args = bus.JSON(`{"changed":12.0}`)
		msg, err := event.Encode(bus.Structured)
		require.NoError(t, err)
		again, err := bus.DecodeEvent(msg)
		require.NoError(t, err)
		require.Equal(t, event.Data, again.Data)
	})
}
