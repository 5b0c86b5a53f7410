package loader

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func warningsOf(t *testing.T, hooks ...string) []string {
	t.Helper()
	text := "hooks:\n"
	for i, hook := range hooks {
		text += fmt.Sprintf("- {name: h%d, %s}\n", i+1, hook)
	}
	loaded, err := Parse("c.yaml", []byte(text), Options{})
	require.NoError(t, err)
	return loaded.Warnings
}

const (
	judgeTo = `type: deny, when: 'tool.args.to == "a"'`
	setTo   = `type: set, with: {tool.args.to: tool.args.cc}`
	mask    = `type: redact, points: [before_tool]`
)

func TestOrderWarnings(t *testing.T) {
	const changed, masked = "c.yaml:3: hook h2 changes tool.args.to after h1, on line 2, has judged it", "hook h2 reads tool.args.to after h1, on line 2, has masked it"
	for _, c := range [][]string{
		{changed, judgeTo, setTo},
		{changed, `type: deny, when: 'tool.args.?to.hasValue()'`, setTo},
		{changed, `type: deny, when: 'hasSecret(tool.args)'`, setTo},
		{changed, `type: deny, when: 'tool.args[run.role] == 1'`, setTo},
		{changed, judgeTo + `, tools: ["send_*"]`, setTo + `, tools: ["*_mail"]`},
		{changed, judgeTo + `, tools: [a, b]`, setTo},
		{"changes model.prompt", `type: token_limit, with: {limit: 1}`, `type: set, with: {model.prompt: run.user}`},
		{masked, mask, judgeTo},
		{masked, mask + `, tools: [a], tenants: ["a*"]`, judgeTo + `, tools: [a], tenants: [acme]`},
		{"c.yaml:3: hook h2 is never reached: h1, on line 2", `type: deny`, judgeTo},
		{"h2 is never reached", `type: deny, tools: ["admin.*"]`, setTo + `, tools: ["admin.user*"]`},
		{"h3 is never reached", `type: deny, tools: [a]`, `type: deny, tools: [b]`, judgeTo + `, tools: [a, b]`},
	} {
		if warnings := warningsOf(t, c[1:]...); assert.Len(t, warnings, 1, c) {
			assert.Contains(t, warnings[0], c[0])
		}
	}
}

func TestNoFalseOrderWarnings(t *testing.T) {
	for _, hooks := range [][]string{
		{setTo, judgeTo, mask},
		{judgeTo, `type: set, with: {tool.args.dry_run: true}`},
		{`type: deny, when: 'tool.args["to"] == "a"'`, `type: set, with: {tool.args.cc: 1}`},
		{judgeTo, setTo + ", mode: shadow"},
		{judgeTo + `, tools: ["get_*"]`, setTo + `, tools: ["send_*"]`},
		{judgeTo + `, agents: [a]`, setTo + `, agents: [b]`},
		{mask, `type: deny, when: 'run.role == "a" && tool.name == "b"'`},
		{mask + `, with: {action: deny}`, judgeTo},
		{`type: redact`, judgeTo + `, points: [after_tool]`},
		{`type: redact`, `type: deny, tools: [format_disk, "admin.*"]`, judgeTo + `, tools: [send_email]`, `type: token_limit, with: {limit: 8000}`},
		{`type: deny, mode: shadow`, judgeTo},
		{`type: deny, tenants: [a]`, judgeTo},
		{`type: deny, tools: ["admin.user*"]`, judgeTo + `, tools: ["admin.*"]`},
		{`type: deny`, `type: log`},
	} {
		assert.Empty(t, warningsOf(t, hooks...), hooks)
	}
}

func TestOrderCheckDoesNotCompareRulesForDifferentTools(t *testing.T) {
	// All pairs of these would be over maxComparisons, which warns.
	var hooks []string
	for i := range 4000 {
		hooks = append(hooks, fmt.Sprintf("type: deny, tools: [t%d]", i))
	}
	warnings := warningsOf(t, append(hooks, "type: deny, tools: [t7]")...)
	assert.Equal(t, "c.yaml:4002: hook h4001 is never reached: h8, on line 9, denies those calls first", strings.Join(warnings, "\n"))
}

func TestOrderWarningsAreBounded(t *testing.T) {
	warnings := warningsOf(t, strings.Split(strings.Repeat("type: deny;", 999)+"type: deny", ";")...)
	require.Len(t, warnings, maxOrderWarnings+1)
	assert.Contains(t, warnings[maxOrderWarnings], "checked only up to here")
}

func TestAConditionOnAnotherPointsMemberIsWarnedOf(t *testing.T) {
	for hook, want := range map[string]string{
		`type: deny, when: 'model.name == "m"'`:             "reads model, which is not part of a call at before_tool",
		`type: deny, when: '!result.ok'`:                    "reads result",
		`type: approval, when: 'handoff.target == "a"'`:     "reads handoff",
		`type: deny, models: [m], when: 'tool.name == "a"'`: "reads tool, which is not part of a call at before_model",
	} {
		assert.Contains(t, strings.Join(warningsOf(t, hook), "\n"), want)
	}
	assert.Empty(t, warningsOf(t, `type: log, when: 'model.name == "m" || !result.ok || run.role == tenant'`))
}

func TestWarningsOfSettingsThatLeak(t *testing.T) {
	for hook, want := range map[string]string{
		`type: restore, tools: ["*"]`:                                           "gives the real values to every tool",
		`type: budget, with: {unit: calls, limit: 1, per: 'toJson(tool.args)'}`: "holds all of tool.args",
	} {
		if warnings := warningsOf(t, hook); assert.Len(t, warnings, 1, hook) {
			assert.Contains(t, warnings[0], want)
		}
	}
	assert.Empty(t, warningsOf(t, `type: restore, tools: ["crm_*"]`, `type: budget, with: {unit: calls, limit: 1, per: tool.args.id}, tools: [a]`))
}
