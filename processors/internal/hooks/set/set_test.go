package set_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/config"
)

func load(entry string) (*config.Config, error) {
	return config.Parse("c.yaml", []byte("hooks: [{name: s, type: set, "+entry+"}]"), config.Options{})
}

func decide(t *testing.T, with string, point bus.Point, data string) bus.Decision {
	t.Helper()
	loaded, err := load("with: {" + with + "}")
	require.NoError(t, err)
	event, err := bus.ParseData(point, []byte(data))
	require.NoError(t, err)
	return loaded.Chain.Run(t.Context(), event).Decision
}

func TestOnlyThePathChanges(t *testing.T) {
	for _, c := range []struct{ with, args, want string }{
		{`tool.args.dry_run: true`, `{ "id": 1187654321098765433, "n":12.0, "s":"<&>\u00e9" }`, `{ "id": 1187654321098765433, "n":12.0, "s":"<&>\u00e9","dry_run":true }`},
		{`tool.args.a.b: 2`, `{"z":1, "\u0061" : {"b" : 1, "c":1e3}}`, `{"z":1, "\u0061" : {"b" : 2, "c":1e3}}`},
		{`tool.args.a.b.c: '"x"'`, `{"a":null}`, `{"a":{"b":{"c":"x"}}}`},
		{`tool.args.a: tool.args.b, tool.args.b: tool.args.a`, `{"a":1187654321098765433,"b":[ 1.50 ]}`, `{"a":[ 1.50 ],"b":1187654321098765433}`},
		{`'tool.args["a.b"].x-y': 1`, `{}`, `{"a.b":{"x-y":1}}`},
		{`'tool.args.to[1]': tool.name`, `{"to":["a", "b"]}`, `{"to":["a", "t"]}`},
		{`tool.args: '{"a": null}'`, `"text"`, `{"a":null}`},
	} {
		d := decide(t, c.with, bus.BeforeTool, `{"tool":{"name":"t","args":`+c.args+`}}`)
		assert.Equal(t, `{"name":"t","args":`+c.want+`}`, string(d.Changes.Tool), "%s: %s", c.with, d.Reason)
	}
}

func TestEachPartAtItsDefaultPoint(t *testing.T) {
	assert.Equal(t, `{"target":"billing","reason":"was a","context":{"n":1}}`, string(decide(t,
		`handoff.target: '"billing"', handoff.reason: '"was " + handoff.target', handoff.context.n: 1`,
		bus.BeforeHandoff, `{"handoff":{"target":"a"}}`).Changes.Handoff))
	assert.Equal(t, `{"name":"m","prompt":"hi!"}`, string(decide(t, `model.prompt: model.prompt + "!"`,
		bus.BeforeModel, `{"model":{"name":"m","prompt":"hi"}}`).Changes.Model))
	assert.Equal(t, `{"output":"none"}`, string(decide(t, `result.output: '"none"', result.error: '""'`,
		bus.AfterTool, `{"tool":{"name":"t"},"result":{"error":"boom"}}`).Changes.Result))
	assert.Equal(t, `{"x":1}`, string(decide(t, `extra.x: 1`, bus.BeforeTool, `{"tool":{"name":"t"}}`).Changes.Extra))
	loaded, err := load("with: {extra.x: 1}")
	require.NoError(t, err)
	assert.Equal(t, []bus.Point{bus.BeforeTool}, loaded.Hooks[0].Points)
}

func TestFailuresDenyAndQuoteNothing(t *testing.T) {
	for with, want := range map[string]string{
		`tool.args.s.x: 1`:             `what should hold the key "x" is not an object`,
		`'tool.args.s[0]': 1`:          "is not a list",
		`'tool.args.l[1]': 1`:          "the list has no item [1]",
		`tool.args.a: tool.args.other`: `the key "other", which is missing`,
		`extra: tool.args.s`:           "extra must be an object",
	} {
		d := decide(t, with, bus.BeforeTool, `{"tool":{"name":"t","args":{"s":"tulip42","l":[0]}}}`)
		assert.Equal(t, bus.CodeHookError, d.Code, with)
		assert.Contains(t, d.Reason, want)
		assert.NotContains(t, d.Reason, "tulip42")
	}
}

func TestRefusedAtLoad(t *testing.T) {
	const hint = `as in '"text"'`
	for entry, want := range map[string]string{
		`with: {}`:                                      "give from 1 to 256 paths",
		`with: {tool.name: '"x"'}`:                      `cannot change "tool.name"`,
		`with: {run.context.org: '"x"'}`:                "cannot change",
		`with: {tool.argsx: 1}`:                         `did you mean "tool.args"`,
		`with: {tool.args..a: 1}`:                       "is not a path",
		`with: {tool.args.*.a: 1}`:                      "is not a path",
		`with: {handoff.target.x: 1}`:                   "has no members",
		`with: {extra.a: 1, extra.a.b: 1}`:              "overlap",
		`with: {tool.args.a: 1, result.output: 1}`:      "no point at which",
		`points: [after_tool], with: {tool.args.a: 1}`:  "cannot run at after_tool",
		`with: {extra: 1}`:                              "must give an object",
		`with: {extra.a: tool.nmae}`:                    `extra.a: undefined field 'nmae'; did you mean "name"`,
		`with: {handoff.target: "billing"}`:             hint,
		`with: {handoff.target: billing-agent}`:         hint,
		`with: {handoff.reason: It's urgent. Hand on.}`: hint,
		`with: {handoff.target: 7}`:                     hint,
		`with: {tool.args.kind: list}`:                  hint,
		`with: {tool.args.kind: model}`:                 hint,
		`with: {tool.args.day: 2030-01-02}`:             hint,
	} {
		_, err := load(entry)
		assert.ErrorContains(t, err, want, entry)
	}
}
