package loader_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

func parseText(text string) (*loader.Config, error) {
	return loader.Parse("c.yaml", []byte(text), loader.Options{LookupEnv: func(name string) (string, bool) {
		value, ok := map[string]string{"SECRET": "hunter2", "LIMIT": "7", "ODD": "a\", mode: shadow}"}[name]
		return value, ok
	}})
}

func oneHook(keys string) string { return "hooks:\n  - {name: h, " + keys + "}\n" }

func TestFaultsAreRefusedWithTheirPlace(t *testing.T) {
	for _, test := range [][2]string{
		{"", "c.yaml is empty"},
		{"# nothing\n", "c.yaml is empty"},
		{"hook: []", `c.yaml:1: unknown key "hook"; did you mean "hooks"?`},
		{"hooks:\n", "c.yaml:1: hooks has no value"},
		{"hooks: []\nhooks: []", `c.yaml:2: the key "hooks" is already on line 1`},
		{"hooks: []\n---\nhooks: []", "c.yaml:3: a second YAML document"},
		{"hooks:\n\t- name: h", "has tabs"},
		{"version: 2", "reads version 1"},
		{"hooks: [{type: deny}]", "needs a name"},
		{oneHook("type: deny") + "  - {name: h, type: log}", `c.yaml:3: the name "h" is already taken on line 2`},
		{oneHook("type: redcat"), `c.yaml:2: hook h: unknown type "redcat"; did you mean "redact"?`},
		{oneHook("type: deny, with: {reasn: x}"), `c.yaml:2: hook h: unknown key "reasn"; did you mean "reason"?`},
		{oneHook("type: deny, with: {reason: No, not now}"), "must be in quotes"},
		{oneHook("tools: [a]"), "c.yaml:2: hook h: it needs a type, one of answer, approval,"},
		{oneHook("type: deny, reason: x"), "c.yaml:2: the key \"reason\" belongs under `with`"},
		{oneHook("type: deny, with: {tools: [a]}"), "c.yaml:2: the key \"tools\" belongs beside `type`"},
		{oneHook("type: deny, tools: [*]"), "starts with * or & must be in quotes"},
		{oneHook("type: deny, tools: [*_file]"), "starts with * or & must be in quotes"},
		{oneHook(`type: deny, when: tool.name = "a"`), "compare with =="},
		{oneHook(`type: deny, when: tool.name == "a" AND true`), "write && for and"},
		{oneHook(`type: deny, when: tool.name == "a" or true`), "write || for or"},
		{oneHook("type: deny, timeout: 5"), "with its unit"},
		{oneHook("type: deny, on_error: allow"), "one of deny, continue"},
		{oneHook("type: deny, when: !result.ok "), "must be in quotes"},
		{oneHook(`type: deny, when: 'run.rol == "x"'`), `did you mean "role"?`},
		{oneHook("type: deny, when: tool.name"), "true or false"},
		{oneHook("type: deny, when: 1 > 2"), "could never run"},
		{oneHook("type: deny, tools: []"), "could never run"},
		{oneHook("type: deny, tools: 'a, b'"), "[a, b]"},
		{oneHook("type: deny, tools: [a], models: [b]"), "could never run"},
		{oneHook("type: deny, tools: [a], points: [before_model]"), "could never run"},
		{oneHook("type: deny, tenants: [acme.com]"), "could never run"},
		{oneHook("type: token_limit, points: [after_tool], with: {limit: 1}"), "cannot run at after_tool"},
		{oneHook("type: token_limit"), "limit must be above 0"},
		{oneHook("type: token_limit, with: {limit: '${SECRET}'}"), "limit must be a number"},
		{oneHook("type: deny, with: {reason: '${UNSET}'}"), "c.yaml:2: the environment variable UNSET is not set"},
		{oneHook("type: answer"), "either output or url"},
		{oneHook("type: answer, with: {url: 'javascript:alert(1)'}"), "must start with https://"},
		{oneHook("type: answer, points: [before_model], with: {output: {a: 1}}"), "cannot run at before_model"},
		{oneHook("type: redact, with: {detect: [emial]}"), "email"},
		{"audit: {fields: {a: tool.arg.x}}", `did you mean "args"?`},
		{"audit: {mode: strict, on_full: drop}", "cannot go with"},
		{"a: &a [*a]", "nests too deep"},
	} {
		_, err := parseText(test[0])
		if assert.ErrorContains(t, err, test[1], test[0]) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestDefaultPointsFollowTheSelectors(t *testing.T) {
	for keys, want := range map[string][]bus.Point{
		"type: deny":               {bus.BeforeTool},
		"type: deny, models: [m]":  {bus.BeforeModel},
		"type: redact":             {bus.BeforeModel, bus.AfterModel, bus.AfterTool},
		"type: redact, tools: [t]": {bus.AfterTool},
		"type: log":                bus.Points(),
	} {
		loaded, err := parseText(oneHook(keys))
		require.NoError(t, err)
		assert.Equal(t, want, loaded.Hooks[0].Points, keys)
	}
}

func TestAFileAsPeopleSaveItGivesTheSameChain(t *testing.T) {
	const clean = "hooks:\n  - name: h\n    type: deny\n    tools: [rm]\n    mode: shadow\n"
	want, err := parseText(clean)
	require.NoError(t, err)
	saved, err := parseText("\ufeff---\r\n# note\r\n\r\n" + strings.ReplaceAll(clean, "\n", " \r\n"))
	require.NoError(t, err)
	assert.Equal(t, want.Version, saved.Version)
	for _, text := range []string{
		"Hooks: [{Name: h, TYPE: Deny, tools: rm, mode: Shadow, points: [Before_Tool]}]",
		"hooks: [{<<: {type: deny, mode: enforce}, name: h, tools: [rm], mode: shadow}]",
	} {
		typed, err := parseText(text)
		require.NoError(t, err)
		assert.Equal(t, want.Hooks, typed.Hooks)
		assert.NotEqual(t, want.Version, typed.Version)
	}
}

func TestVariablesStayValues(t *testing.T) {
	loaded, err := parseText(oneHook(`type: deny, with: {reason: "${ODD} $${KEPT}"}`) + "  - name: size\n    type: token_limit\n    with:\n      limit: ${LIMIT}\n")
	require.NoError(t, err)
	assert.Equal(t, `a", mode: shadow} ${KEPT}`, loaded.Chain.Run(t.Context(), &bus.Event{Point: bus.BeforeTool}).Decision.Reason)
	long := &bus.Event{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{ContextTokens: 8}}}
	assert.Contains(t, loaded.Chain.Run(t.Context(), long).Decision.Reason, "the limit is 7")
}
