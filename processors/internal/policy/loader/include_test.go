package loader

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

func loadTeam(t testing.TB, main, team string) (*Config, error) {
	t.Helper()
	return parse("main.yaml", []byte(main), files{"team.yaml": {text: []byte(team)}}, Options{
		LookupEnv: func(name string) (string, bool) { return "value-of-" + name, true },
	})
}

func includeWith(keys, with string) string {
	return "lists: {shared: [x, 2]}\nhooks: [{name: team, type: include, " + keys + " with: {file: team.yaml, " + with + "}}]"
}

func toolCall(tenant, tool, args string) *bus.Event {
	return &bus.Event{Tenant: tenant, Agent: "bot", Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: tool, Args: bus.JSON(args)}}}
}

func TestIncludedHooksRunOnlyWhereTheirIncludeAllows(t *testing.T) {
	loaded, err := loadTeam(t, includeWith(`tenants: ["s*"], tools: ["send_*"], when: 'run.role != "admin"',`, ""), `
lists: {own: [y]}
hooks:
  - {name: listed, type: deny, when: 'tool.args.a in lists.shared || tool.args.a in lists["own"]'}
  - {name: mail, type: deny, tenants: [support, other], tools: ["*_mail"]}
  - {name: foreign, type: deny, tenants: [other]}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"team.yaml:6: hook team/foreign never runs: its include selects none of its calls"}, loaded.Warnings)
	for call, want := range map[[3]string]string{
		{"support", "send_sms", `"x"`}: "team/listed", {"support", "send_sms", `2.0`}: "team/listed", {"sales", "send_sms", `"y"`}: "team/listed",
		{"support", "send_mail", `0`}: "team/mail", {"support", "send_sms", `0`}: "", {"sales", "send_mail", `0`}: "",
		{"other", "send_mail", `"x"`}: "", {"support", "read_mail", `"x"`}: "",
	} {
		event := toolCall(call[0], call[1], `{"a":`+call[2]+`}`)
		assert.Equal(t, want, loaded.Chain.Run(t.Context(), event).Decision.Hook, call)
		event.Run.Role = "admin"
		assert.Equal(t, bus.Continue, loaded.Chain.Run(t.Context(), event).Decision.Verdict, call)
	}
}

func TestWhatAnIncludedFileMayNotDo(t *testing.T) {
	plain := includeWith("", "")
	for _, c := range [][3]string{
		{plain, "hooks: [{name: a, type: set, with: {tool.args.x: 1}}]", "team.yaml:1: hook team/a: it can do more than restrict, so its include must grant it, with types: [set]"},
		{plain, "hooks: [{name: a, type: answer, with: {output: 1}}]", "types: [answer]"},
		{plain, "hooks: [{name: a, type: restore, tools: [t]}]", "types: [restore]"},
		{plain, "hooks: [{name: a, type: remote, with: {subject: a}}]", "types: [remote]"},
		{plain, "hooks: [{name: a, type: redact, with: {replacement: 'rm -rf'}}]", "types: [redact]"},
		{plain, "hooks: [{name: a, type: include, with: {file: team.yaml}}]", "cannot include another"},
		{plain, "hooks: [{name: a/b, type: deny}]", "cannot have a slash"},
		{plain, "hooks: []\naudit: {payloads: true}", `team.yaml:2: hook team: an included file holds only hooks and lists, not "audit"`},
		{plain, "hooks: [{name: a, type: deny, when: 'run.id in lists.sharde'}]", `there is no list "sharde"; did you mean "shared"?`},
		{"hooks: [{name: seen, type: remember}, {name: team, type: include, with: {file: team.yaml}}]",
			`hooks: [{name: a, type: remember, when: 'remembered("seen")', with: {clears: seen}}]`, "clears takes only hooks of the same file"},
		{plain, "lists: {a: [[1]]}", "must be text, a number"},
		{includeWith("", "env: [TEAM_*]"), `hooks: [{name: a, type: deny, with: {reason: "${TEAM_A} ${SECRET}"}}]`, "SECRET is not among them"},
		{includeWith("", "types: [sett]"), "hooks: []", `did you mean "set"?`},
		{includeWith("on_error: continue,", ""), "hooks: []", "an include takes selectors"},
		{"hooks: [{name: team, type: include, with: {file: gone.yaml}}]", "", "main.yaml:1: hook team: open gone.yaml"},
		{"hooks:\n- {name: team, type: include, with: {file: team.yaml}}\n- {name: pii, type: redact}", "hooks: [{name: a, type: redact, with: {patterns: ['@']}}]",
			"team.yaml:1: hook team/a masks model.prompt before pii, at main.yaml:3, has seen it"},
	} {
		_, err := loadTeam(t, c[0], c[1])
		require.ErrorContains(t, err, c[2], c[1])
		assert.NotContains(t, err.Error(), "value-of")
	}
	loaded, err := loadTeam(t, includeWith("mode: shadow,", "types: Set, env: [TEAM_*]"), `hooks: [{name: a, type: set, with: {tool.args.x: '"${TEAM_A}"'}}]`)
	require.NoError(t, err)
	assert.True(t, loaded.Hooks[0].Shadow)
}

func TestRulesOnListsAndMemoryThatCouldNeverMatch(t *testing.T) {
	const head = "lists: {ids: [u-1, 1002], kinds: [Shell], fine: [shell]}\nhooks:\n- {name: ran, type: remember}\n- {name: a, type: deny, when: '"
	for when, want := range map[string]string{
		`run.user in lists.ids`:                   "in the list ids, run.user is text",
		`tool.annotations.kind in lists["kinds"]`: "in the list kinds, tool.annotations.kind is compared with a word that it never is",
		`tool.annotations.kind in lists.fine || tool.args.id in lists.ids || run.user in lists.ids.map(id, string(id))`: "",
	} {
		loaded, err := loadTeam(t, head+when+"'}", "")
		require.NoError(t, err)
		assert.Equal(t, want == "", len(loaded.Warnings) == 0, when)
		assert.Contains(t, strings.Join(loaded.Warnings, ""), want)
	}
	_, err := loadTeam(t, head+`remembered("ran", 1)'}`, "")
	assert.ErrorContains(t, err, "that hook has no `value`")
}

// withoutState stands in for a person and a ledger: approvals pause, and budgets have room.
func withoutState(t *testing.T, loaded *Config) *processors.Chain {
	steps := loaded.Steps()
	for i, built := range loaded.built {
		if built.Stateful {
			steps[i].Hook = processors.Func(func(context.Context, *bus.Event) (outcome processors.Outcome, _ error) {
				if built.AsksPerson {
					return processors.Pause(bus.Interrupt{Kind: bus.InterruptApproval}), nil
				}
				return outcome, nil
			})
		}
	}
	chain, err := processors.NewChain(steps...)
	require.NoError(t, err)
	return chain
}

func TestNoTeamFileLoosensTheBaselineOrReachesAnotherTenant(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	baseline := []string{
		`{name: no-wipe, type: deny, when: 'tool.args.text.contains("wipe")'}`,
		`{name: review, type: approval, when: 'tool.args.text.contains("refund")'}`,
		`{name: pii, type: redact, points: [before_tool, before_model, after_tool]}`,
		`{name: short, type: token_limit, with: {limit: 8}}`,
	}
	var events []*bus.Event
	for _, tenant := range []string{"support", "other"} {
		for _, text := range []string{"wipe it", "a refund", "to bo@example.org", "plain", strings.Repeat("long ", 20)} {
			events = append(events, toolCall(tenant, "run", `{"text":"`+text+`"}`),
				&bus.Event{Tenant: tenant, Agent: "bot", Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.String(text)}}},
				&bus.Event{Tenant: tenant, Agent: "bot", Point: bus.AfterTool, Data: bus.Data{Tool: bus.Tool{Name: "run"}, Result: bus.Result{Output: bus.String(text)}}})
		}
	}
	loads := 0
	for range 400 {
		random.Shuffle(len(baseline), func(i, j int) { baseline[i], baseline[j] = baseline[j], baseline[i] })
		team := "hooks:\n"
		for i := range 1 + random.IntN(3) {
			team += fmt.Sprintf("- {name: %s%d, %s%s%s}\n", pick("h", "pii"), i, pick(
				"type: deny, when: 'tool.name == \"x\"'", "type: deny, when: tool.args.gone", "type: approval", "type: token_limit, with: {limit: 9999}",
				"type: budget, with: {unit: calls, limit: 5}", "type: set, with: {tool.args.text: '\"ok\"'}", "type: answer, with: {output: ok}",
				"type: redact, points: [before_tool, before_model, after_tool], with: {patterns: ['"+pick("wipe", "refund", "@", "(long )+")+"']"+pick("", "", ", replacement: ''", ", replacement: '[{kind}]'")+"}",
			), pick("", "", ", tenants: [other]", ", tenants: ['*']", ", agents: ['b*']"), pick("", "", ", on_error: continue", ", mode: shadow"))
		}
		at := random.IntN(len(baseline) + 1)
		chainWith := func(entries ...string) string {
			return "hooks: [" + strings.Join(append(append(baseline[:at:at], entries...), baseline[at:]...), ", ") + "]"
		}
		main := chainWith("{name: team, type: include, tenants: [support], with: {file: team.yaml}}")
		loaded, err := loadTeam(t, main, team)
		if err != nil {
			continue
		}
		loads++
		alone, err := loadTeam(t, chainWith(), "")
		require.NoError(t, err)
		assert.Empty(t, loaded.Audit.Patterns)
		before, after := withoutState(t, alone), withoutState(t, loaded)
		for _, event := range events {
			was, now := before.Run(t.Context(), event).Decision, after.Run(t.Context(), event).Decision
			switch about := []any{"%s\n%s\n%+v", main, team, event.Data}; {
			case event.Tenant == "other":
				require.Equal(t, was, now, about...)
			case was.Verdict != bus.Continue:
				require.NotEqual(t, bus.Continue, now.Verdict, about...)
			case !was.Changes.IsZero() && now.Verdict == bus.Continue:
				require.False(t, now.Changes.IsZero(), about...)
				require.NotContains(t, string(now.EncodeData()), "example.org", about...)
			}
		}
	}
	assert.Greater(t, loads, 100)
}

func TestIncludedFilesAreReloadedAndPartOfTheVersion(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "next"), []byte(text), 0o600))
		require.NoError(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, name)))
	}
	write("main.yaml", includeWith("", ""))
	write("team.yaml", "hooks: []")
	first, err := Load(filepath.Join(dir, "main.yaml"), Options{})
	require.NoError(t, err)
	versions := make(chan string)
	go Watch(t.Context(), first, func(next *Config, err error) {
		if err != nil {
			next = &Config{Version: "refused"}
		}
		versions <- next.Version
	})
	write("team.yaml", "hooks: [{name: a, type: deny}]")
	assert.NotContains(t, []string{first.Version, "refused"}, <-versions)
	write("main.yaml", "hooks: [{name: new, type: include, with: {file: new.yaml}}]")
	assert.Equal(t, "refused", <-versions)
	write("new.yaml", "hooks: []")
	assert.NotEqual(t, "refused", <-versions)
}

// writeTeams returns the main file of a baseline and teams of 20 hooks each.
func writeTeams(t testing.TB, teams int) string {
	dir, main := t.TempDir(), "lists: {hosts: ['*.acme.example']}\nhooks:\n- {name: secrets, type: redact}\n"
	for team := range teams {
		text := "hooks:\n"
		for i := range 18 {
			text += fmt.Sprintf("- {name: r%d, type: deny, %swhen: 'tool.args.amount > %d && run.role != \"r%d\"'}\n", i, []string{"", "tools: [refund], "}[i%2], 1000+team, i)
		}
		text += fmt.Sprintf("- {name: ids, type: redact, with: {patterns: ['T%d-[0-9]{6}']}}\n- {name: size, type: token_limit, with: {limit: 9999}}\n", team)
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(team, ".yaml")), []byte(text), 0o600))
		main += fmt.Sprintf("- {name: t%d, type: include, tenants: [t%d], with: {file: %d.yaml}}\n", team, team, team)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.yaml"), []byte(main), 0o600))
	return filepath.Join(dir, "main.yaml")
}

func BenchmarkLoadTeams(b *testing.B) {
	main := writeTeams(b, 200)
	for b.Loop() {
		loaded, err := Load(main, Options{})
		require.NoError(b, err)
		require.Empty(b, loaded.Warnings)
		require.Len(b, loaded.Hooks, 4001)
	}
}
