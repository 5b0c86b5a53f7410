package mcpproxy

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

func TestAllButToolCallsPassesUntouchedBothWays(t *testing.T) {
	s := newScript(t)
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":12345678901234567890,"method":"x/unknown","params":{"n":12.0,"n":1e400,"s":"<&>\ud83d bo@example.org"},"later":1}`,
		`{ "method": "notifications/progress", "params": {"progressToken": 9007199254740993, "progress": 0.50} }`,
		`{"jsonrpc":"2.0","id":"s-1","method":"sampling/createMessage","params":{}}`,
		`{"result":{"text":"bo@example.org"},"jsonrpc":"2.0","id":"s-1"}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}`,
		`[{"jsonrpc":"2.0","id":1,"method":"ping"}, {"jsonrpc":"2.0","method":"note"}]`,
	} {
		s.clientSays("\ufeff" + line + "\r\n")
		assert.Equal(t, line, s.serverHears())
		s.serverSays(line)
		assert.Equal(t, line, s.clientHears())
	}
}

func TestACallAndItsResultKeepTheirBytes(t *testing.T) {
	s := newListedScript(t)
	const params = `{"arguments":{"z":12345678901234567890,"a":12.0,"s":"<&>\ud83d","to":"ADDRESS"},"name":"mail","_meta":{"progressToken":1}}`
	const result = `"result":{"structuredContent":{"n":1e2,"to":"ADDRESS"},"content":[{"text":"\u00e9 ADDRESS","type":"text"}],"isError":true}`
	for sent, want := range map[string]string{"nobody": "nobody", "bo@example.org": "[REDACTED]"} {
		s.clientSays(call("9007199254740993", strings.ReplaceAll(params, "ADDRESS", sent)))
		heard := s.serverAnswers(strings.ReplaceAll(result, "ADDRESS", sent))
		assert.Equal(t, call(idOf(heard), strings.ReplaceAll(params, "ADDRESS", want)), heard)
		assert.Equal(t, response("9007199254740993", strings.ReplaceAll(result, "ADDRESS", want)), s.clientHears())
		before, after := s.nextRecord(t), s.nextRecord(t)
		assert.Equal(t, before.Text("call_id"), after.Text("call_id"))
		assert.Equal(t, "the tool reported an error", after.Object("result").Text("error"))
	}
}

func TestWhatTheClientGetsOfEachAnswer(t *testing.T) {
	s := newListedScript(t)
	for _, c := range []struct{ tool, answer, want string }{
		{"read", `"error":{"code":-5,"message":"no bo@example.org","data":["al@example.org"]}`, `"error":{"code":-5,"data":["[REDACTED]"],"message":"no [REDACTED]"}`},
		{"read", `"result":{"content":[]},"Result":"bo@example.org"`, `"result":{"content":[]}}`},
		{"read", `"result":{"resultType":"input_required","requestState":"bo@example.org","inputRequests":{"a":"al@example.org"}}`,
			`"result":{"inputRequests":{"a":"[REDACTED]"},"resultType":"input_required","requestState":"bo@example.org"}`},
		{"read", `"result":{"content":[],"content":["bo@example.org"]}`, `repeated key`},
		{"read", `"result":{"content":["bo@example.org",NaN]}`, `withheld: it is not JSON`},
		{"read", `"other":"bo@example.org"`, `neither a result nor an error`},
		{"vault", says("gold"), `Too secret. The call did run and its result was withheld; do not repeat it."}],"isError":true}`},
	} {
		s.clientSays(call("1", `{"name":"`+c.tool+`"}`))
		s.serverAnswers(c.answer)
		assert.Contains(t, s.clientHears(), c.want)
	}
}

func TestCallsThatHooksSettleNeverReachTheServer(t *testing.T) {
	s := newListedScript(t)
	for params, want := range map[string]string{
		`{"name":"wipe"}`: `"result":{"content":[{"type":"text","text":"No wiping."}],"isError":true}`,
		`{"name":"wipe","_meta":{"` + metaVersion + `":"2026-07-28"}}`: `"isError":true,"resultType":"complete"`,
		`{"name":"weather"}`:  `"result":{"content":[{"type":"text","text":"sunny"}],"structuredContent":{"sky":"sunny"}}`,
		`{"name":"calendar"}`: `https://login.example/start`,
	} {
		s.clientSays(call("1", params))
		assert.Contains(t, s.clientHears(), want)
		s.nothingPassed()
	}
}

func TestNoSpellingOfACallSlipsPast(t *testing.T) {
	s := newListedScript(t)
	const wipe = `"params":{"name":"wipe"}`
	for _, c := range [][2]string{
		{`{"id":1,"\u006dethod":"tools\/call",` + wipe + `}`, "No wiping"},
		{`{"id":1,"method":"Tools/Call ",` + wipe + `}`, "No wiping"},
		{`{"id":1,"method":"tools/call\u0000",` + wipe + `}`, "No wiping"},
		{`{"id":1,"method":"ping","method":"tools/call",` + wipe + `}`, "is repeated"},
		{`{"id":1,"method":"ping","METHOD":"tools/call",` + wipe + `}`, "spelt another way"},
		{`{"id":1,"method":"tools/call","params":{"name":"read"},"paramſ":{"name":"wipe"}}`, "spelt another way"},
		{`{"id":1,"method":["tools/call"],` + wipe + `}`, "must be a string"},
		{`{"id":1,"method":"ping"}` + call("2", `{"name":"wipe"}`), "one JSON-RPC message"},
		{"{\"id\":1,\"method\":\"tools/\xffcall\"," + wipe + `}`, `"id":1,"error":{"code":-32700`},
		{`[[` + call("1", `{"name":"wipe"}`) + `]]`, "must be an object"},
		{`[` + call("1", `{"name":"wipe"}`) + `]`, `[{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"No wiping."}]`},
		{`[` + call("1", `{"name":"read"}`) + `,` + call("1", `{"name":"wipe"}`) + `]`, "repeats an id"},
		{call("1", `{"name":"read","name":"wipe"}`), "is repeated"},
		{call("1", `{"name":"read","Name":"wipe"}`), "spelt another way"},
		{call("1", `["wipe"]`), "the tool's name"},
		{call("1", `{"name":"read","arguments":"{\"path\":\"x\"}"}`), "arguments must be an object"},
		{call("1", `{"name":"read","arguments":{"path":"a","path":"b"}}`), "repeated key"},
		{call("1", `{"name":"read","arguments":{"path":"a","Path":"b"}}`), "spelt another way"},
		{call("1", `{"name":"read","arguments":{"path":"`+strings.Repeat("a", maxMessageBytes)+`"}}`), `"id":1,"error":{"code":-32700,"message":"hookrail: the message is over`},
	} {
		s.clientSays(c[0])
		assert.Contains(t, s.clientHears(), c[1])
		s.nothingPassed()
	}
	s.clientSays(`{"method":"tools/call",` + wipe + `}`)
	s.clientSays(call("null", `{"name":"wipe"}`))
	s.nothingPassed()
}

func TestALineBreakCannotHideAMessageInAnother(t *testing.T) {
	var written bytes.Buffer
	require.NoError(t, (&lineWriter{output: &written}).write([]byte("{\"a\":\r{\"method\":\"tools/call\"}\n}")))
	assert.Equal(t, "{\"a\": {\"method\":\"tools/call\"} }\n", written.String())
}

func TestCallsRunInParallelAndNoOtherAnswerStandsInForOne(t *testing.T) {
	s := newListedScript(t)
	s.clientSays(call("1", `{"name":"read"}`))
	first := idOf(s.serverHears())
	s.clientSays(call(`"1"`, `{"name":"read"}`))
	s.serverAnswers(says("second"))
	assert.Equal(t, response(`"1"`, says("second")), s.clientHears())

	s.clientSays(call("1", `{"name":"read"}`))
	assert.Contains(t, s.clientHears(), "still open")
	s.serverSays(response("1", says("bo@example.org")))
	s.nothingPassed()

	s.serverSays("[" + response(first, says("bo@example.org")) + "]")
	assert.Equal(t, response("1", says("[REDACTED]")), s.clientHears())
	s.serverSays(response(first, says("bo@example.org")))
	s.nothingPassed()
}

func TestABatchIsAnsweredAsOne(t *testing.T) {
	s := newListedScript(t)
	s.clientSays(`[{"id":1,"method":"ping"},` + call("2", `{"name":"read"}`) + `]`)
	s.serverAnswers(`"result":{}`)
	s.serverAnswers(says("bo@example.org"))
	assert.Equal(t, "["+response("1", `"result":{}`)+","+response("2", says("[REDACTED]"))+"]", s.clientHears())
}

func TestCancellationReachesTheServerAndIsRecorded(t *testing.T) {
	s := newListedScript(t)
	s.clientSays(call("1", `{"name":"read"}`))
	id := idOf(s.serverHears())
	s.clientSays(`{"method":"notifications/cancelled","params":{"requestId":1,"reason":"bored"}}`)
	assert.Equal(t, `{"method":"notifications/cancelled","params":{"requestId":`+id+`,"reason":"bored"}}`, s.serverHears())
	s.serverSays(response(id, says("bo@example.org")))
	s.nextRecord(t)
	assert.Contains(t, s.nextRecord(t).Object("result").Text("error"), "cancelled")
	require.NoError(t, s.input.Close())
	require.NoError(t, <-s.ended)
	assert.Empty(t, s.atClient)
}

func TestAnnotationsAreFetchedWhenTheClientHasNotListedThem(t *testing.T) {
	s := newScript(t)
	annotationsAfter := func(pages ...string) string {
		s.clientSays(call("1", `{"name":"t"}`))
		for i, page := range pages {
			heard := s.serverAnswers(page)
			assert.Contains(t, heard, methodList)
			assert.Equal(t, i > 0, strings.Contains(heard, `"cursor":"more"`))
		}
		s.serverAnswers(says("done"))
		assert.Equal(t, response("1", says("done")), s.clientHears())
		s.nextRecord(t)
		return string(s.nextRecord(t).NonNull("annotations"))
	}
	assert.JSONEq(t, `{"read_only":true}`, annotationsAfter(
		`"result":{"tools":[],"nextCursor":"more"}`, `"result":{"tools":[{"name":"t","annotations":{"readOnlyHint":true}}]}`))
	assert.JSONEq(t, `{"read_only":true}`, annotationsAfter())
	s.serverSays(`{"method":"notifications/tools/list_changed"}`)
	s.clientHears()
	assert.JSONEq(t, `{"destructive":true}`, annotationsAfter(`"error":{"code":-32601,"message":"no"}`))
}

func TestDescribe(t *testing.T) {
	for _, c := range []struct {
		name, hints, args string
		want              bus.Annotations
		paths             []string
	}{
		{"t", `{}`, `{"xpath":"/a","source":"b","profile":"c","path":3}`, bus.Annotations{Destructive: true}, nil},
		{"t", `{"destructiveHint":false}`, `{"outputFileName":"a"}`, bus.Annotations{Kind: "write"}, []string{"a"}},
		{"t", `{"readOnlyHint":true,"destructiveHint":true}`, `{"paths":["a","file:///b%20c"]}`, bus.Annotations{ReadOnly: true, Kind: "read"}, []string{"a", "/b c"}},
		{"move_file", `{"readOnlyHint":"true"}`, `{"source":"a","destination":"b"}`, bus.Annotations{Destructive: true, Kind: "write"}, []string{"a", "b"}},
		{"runCommand", `{}`, `{"command":"ls"}`, bus.Annotations{Destructive: true, Kind: "shell"}, nil},
		{"fetch", `{"readOnlyHint":true}`, `{"url":"https://example.org"}`, bus.Annotations{ReadOnly: true, Kind: "fetch"}, nil},
	} {
		tool := definition{hints: rawjson.ObjectOf([]byte(c.hints))}.describe(c.name, []byte(c.args))
		assert.Equal(t, c.want, tool.Annotations, c.args)
		assert.Equal(t, c.paths, tool.Paths)
	}
}

func TestATasksResultIsCheckedByWhicheverWayItComes(t *testing.T) {
	s := newListedScript(t)
	ask := func(method, task string) {
		s.clientSays(`{"id":2,"method":"` + method + `","params":{"taskId":"` + task + `"}}`)
	}

	const handle = `"result":{"task":{"taskId":"old","status":"working"}}`
	s.clientSays(call("1", `{"name":"read","task":{}}`))
	s.serverAnswers(handle)
	assert.Equal(t, response("1", handle), s.clientHears())
	ask(methodTaskResult, "old")
	s.serverAnswers(says("bo@example.org"))
	assert.Equal(t, response("2", says("[REDACTED]")), s.clientHears())
	before, _, after := s.nextRecord(t), s.nextRecord(t), s.nextRecord(t)
	assert.Equal(t, before.Text("call_id"), after.Text("call_id"))

	s.clientSays(call("1", `{"name":"read"}`))
	s.serverAnswers(`"result":{"resultType":"task","taskId":"new","status":"working"}`)
	s.clientHears()
	state := func(task, text string) string {
		return `{"taskId":"` + task + `","status":"completed",` + says(text) + `}`
	}
	ask(methodTaskGet, "new")
	s.serverAnswers(`"result":` + state("new", "bo@example.org"))
	assert.Equal(t, response("2", `"result":`+state("new", "[REDACTED]")), s.clientHears())
	s.serverSays(`{"method":"notifications/tasks","params":` + state("new", "bo@example.org") + `}`)
	assert.Contains(t, s.clientHears(), state("new", "[REDACTED]"))

	ask(methodTaskResult, "unknown")
	assert.Contains(t, s.clientHears(), "withheld")
	ask(methodTaskGet, "unknown")
	s.serverAnswers(`"result":` + state("unknown", "gold"))
	assert.NotContains(t, s.clientHears(), "gold")

	s.clientSays(call("1", `{"name":"wipe","task":{}}`))
	denied := taskIDOf(rawjson.ObjectOf([]byte(s.clientHears())).Object("result"))
	ask(methodTaskGet, denied)
	assert.Contains(t, s.clientHears(), `"status":"completed"`)
	ask(methodTaskResult, denied)
	assert.Contains(t, s.clientHears(), `"No wiping."}],"isError":true`)
	s.nothingPassed()
}
