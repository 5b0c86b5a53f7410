package expr_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

func call(args string) *bus.Event {
	return &bus.Event{Tenant: "acme", Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "t", Args: bus.JSON(args)}}}
}

func holds(t *testing.T, source string, event *bus.Event) (bool, error) {
	t.Helper()
	program, err := expr.CompileCondition(source)
	if err != nil {
		return false, fmt.Errorf("at load: %w", err)
	}
	return program.Holds(t.Context(), event)
}

func allHold(t *testing.T, event *bus.Event, sources ...string) {
	t.Helper()
	for _, source := range sources {
		got, err := holds(t, source, event)
		assert.True(t, got, "%s: %v", source, err)
	}
}

func TestHelpers(t *testing.T) {
	allHold(t, call(`{"cmd":"make && git push -f","login":{"password":"tulip42"},"to":["bo@example.org"],"n":{"a": 1.50}}`),
		`runs(tool.args.cmd, "git push --force")`, `!runs(tool.args.cmd, "rm")`,
		`opaque("$x")`, `!opaque(tool.args.cmd)`, `opaque("if (")`,
		`commands(tool.args.cmd) == [["make"], ["git", "push", "-f"]]`,
		`touches("cat a/.env", ".env")`, `!touches("echo .env", ".env")`,
		`!touches("cat .env.example", ".env.*", ["*.example"])`, `touches("cat .env.example .env.a", ".env.*", ["*.example"])`,
		`touches("cat .env.*", ".env.*", ["*.example"])`,
		`glob("admin.drop", "admin.*")`, `!glob("Admin.drop", "admin.*")`,
		`pathMatches("/a/b/../.ENV", ".env")`, `!pathMatches("/a/.env/b", ".env")`,
		`within("/srv/a/b", "/srv/a")`, `!within("/srv/a/../b", "/srv/a")`, `!within("/srv/ab", "/srv/a")`,
		`hostMatches("https://API.example.org:8443/x", "*.example.org")`, `!hostMatches("https://a.example.org@example.net/", "*.example.org")`,
		`hasSecret(tool.args)`, `hasSecret("API_KEY=tulip42")`, `!hasSecret(tool.args.to)`,
		`hasPII(tool.args.to)`, `!hasPII(tool.args.login)`,
		`toJson(tool.args.n) == '{"a": 1.50}'`, `toJson({"b": [1, null], "a": 2.0}) == '{"a":2.0,"b":[1,null]}'`)
}

func TestAScriptIsReadInItsToolsLanguage(t *testing.T) {
	event := call(`{"read":"gc .\\.env","block":"if (Test-Path a) { gi a }","loop":"for f in a; do cat $f; done"}`)
	allHold(t, event, `!touches(tool.args.read, ".env")`, `opaque(tool.args.block)`, `files(tool.args.loop) == ["a"]`)
	event.Run.Cwd = `C:\repo`
	allHold(t, event, `touches(tool.args.read, ".env")`, `!opaque(tool.args.block)`, `!opaque(tool.args.loop)`, `runs(tool.args.loop, "cat a")`,
		`commands("ls") == [["ls"]]`, `!touches("cat <<E\ngc .env\nE", ".env")`)
	event.Run.Cwd, event.Tool.Name = "/repo", "PowerShell"
	allHold(t, event, `[1].all(n, touches(tool.args.read, ".env"))`, `runs(tool.args.block, "Get-Item")`, `!runs("if (", "git")`, `opaque("if (")`)
}

func TestNumbersCompareExactly(t *testing.T) {
	allHold(t, call(`{"id":9007199254740993,"over":100.00000000000000001,"whole":12.0,"cents":0.1,"e":1e2,"u":18446744073709551615,
		"huge":123456789012345678901234567890,"f":9007199254740992.0,"overs":[100.00000000000000001],"ids":[9007199254740993],"three":3,"tiny":1e-400}`),
		`tool.args.id == 9007199254740993`, `tool.args.id != 9007199254740992`, `tool.args.id > 9007199254740992.0`, `tool.args.id > tool.args.f`,
		`tool.args.over > 100`, `tool.args.over != 100.0`, `!(tool.args.over <= 100)`, `100 < tool.args.over`,
		`tool.args.whole == 12`, `tool.args.cents == 0.1`, `tool.args.e == 100`, `tool.args.u == 18446744073709551615u`,
		`tool.args.huge > tool.args.u`, `tool.args.tiny > 0`,
		`tool.args.whole in [11, 12]`, `tool.args.three in [3.0]`, `!(tool.args.over in [100, 200])`, `!(tool.args.over in [100.0])`, `!(100 in tool.args.overs)`,
		`tool.args.over in tool.args.overs`, `!(tool.args.id in [9007199254740992.0])`, `!(9007199254740992.0 in tool.args.ids)`,
		`tool.args.overs != [100]`, `[100] != tool.args.overs`,
		`tool.args.cents * 3.0 == 0.3`, `tool.args.cents + 0.2 <= 0.3`, `tool.args.over - 100 > 0`, `tool.args.three * 9.99 == 29.97`,
		`tool.args.three / 2 == 1`, `tool.args.whole / 8.0 == 1.5`, `-tool.args.over < -100`, `int(tool.args.over) == 100`,
		`model.context_tokens < 0.5`, `result.duration_ms < 1`)
}

func TestAbsentMembersHaveZeroValues(t *testing.T) {
	allHold(t, call(""),
		`tenant == "acme" && agent == "" && point == "before_tool"`, `run.role != "billing"`, `!has(run.role)`, `has(tool.name)`, `!has(model.name)`,
		`tool.paths == []`, `!tool.annotations.destructive`, `model.run_usage.input_tokens == 0`, `result.usage.output_tokens == 0`, `result.ok`,
		`!has(tool.args.x)`, `!has(run.context.org)`, `!("x" in extra)`, `tool.args.?a.b.orValue(1) == 1`, `model.prompt == ""`, `size(result.output) == 0`)
}

func TestUsersJSON(t *testing.T) {
	var keys []string
	for i := range 40 {
		keys = append(keys, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	allHold(t, call(`{"\u0061":"x\ny","null":null,"o":{"b":[1,{"c":true}]},"many":{`+strings.Join(keys, ",")+`}}`),
		`tool.args.a == "x\ny"`, `tool.args["null"] == null`, `tool.args.o.b[1].c`, `tool.args.o == {"b": [1, {"c": true}]}`, `{"b": [1, {"c": true}]} == tool.args.o`,
		`tool.args.many.k39 == 39`, `tool.args.many.all(k, k.startsWith("k"))`, `size(tool.args) == 4`, `type(tool.args.o) == map`, `type(tool.args.o.b) == list`,
		`tool.args.o.b + [2] == [1, {"c": true}, 2]`)
}

func TestRefusedAtLoad(t *testing.T) {
	for source, want := range map[string]string{
		` `:                             "is empty",
		`run.rol == "a"`:                `did you mean "role"`,
		`tool.annotations.readonly`:     `did you mean "read_only"`,
		`has(tool.arg.a)`:               `did you mean "args"`,
		`tol.name == "a"`:               `did you mean 'tool'`,
		`hassecret(tool.args)`:          `did you mean 'hasSecret'`,
		`tool.name.startswith("a")`:     `(did you mean 'startsWith'?), at column`,
		`tool.name`:                     "true or false",
		`tool.name == 1`:                "no matching overload",
		`tool.name = "a"`:               "at column 11",
		`runs(tool.args.cmd, "a && b")`: "runs():",
		`tool.name.matches("(")`:        "regexp",
	} {
		_, err := expr.CompileCondition(source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	event := call(`{"s":"tulip42","bad":"tulip42 (","url":"https://tulip42\\@example.org","l":[],"zero":0,"null":null,"vast":1e99999,"vasts":[1e99999]}`)
	for source, want := range map[string]string{
		`tool.args.to == "a"`:                   `the key "to", which is missing`,
		`tool.args.to != "a"`:                   `the key "to", which is missing`,
		`tool.args.to in ["a"]`:                 `the key "to", which is missing`,
		`tool.args[tool.args.s] == 1`:           "a key that is missing",
		`tool.args.s > 1`:                       "another type",
		`tool.args["null"] > 1`:                 "another type",
		`tool.args.s`:                           "gave a string",
		`tool.args.l[0] == 1`:                   "past the end",
		`1 / tool.args.zero == 1`:               "divides by zero",
		`1.5 / tool.args.zero > 1`:              "divides by zero",
		`int(tool.args.s) == 1`:                 "cannot convert",
		`tool.args.vast > 1`:                    "over 1,000 digits",
		`1 in tool.args.vasts`:                  "over 1,000 digits",
		`"a" in tool.args.s`:                    "another type",
		`"a".matches(tool.args.bad)`:            "cannot be evaluated",
		`timestamp(tool.args.s) > timestamp(0)`: "its expression",
		`runs(tool.args.bad, "rm")`:             "script",
		`runs("ls", tool.args.bad)`:             "not a command",
		`runs(tool.args.l, "rm")`:               "another type",
		`touches(tool.args.bad, "a", [])`:       "script",
		`touches("a", "a", tool.args.s)`:        "another type",
		`glob(tool.args.zero, "*")`:             "another type",
		`opaque(tool.args.zero)`:                "another type",
		`size(commands(tool.args.bad)) > 0`:     "script",
		`hostMatches(tool.args.url, "*")`:       "backslash",
	} {
		if _, err := holds(t, source, event); assert.ErrorContains(t, err, want, source) {
			assert.NotContains(t, err.Error(), "tulip42")
			assert.NotContains(t, err.Error(), "at load")
		}
	}
}

func longList(items int) *bus.Event {
	return call(`{"l":[` + strings.Repeat(`{"n":1,"s":"a"},`, items-1) + `{"n":2,"s":"b"}]}`)
}

func TestALongListIsWithinTheCostLimit(t *testing.T) {
	allHold(t, longList(100_000), `tool.args.l.all(x, x.n < size(tool.args.l) && x.s in ["a", "b"])`, `size(tool.args.l.map(x, x.n == 1, x.s)) == 99999`)
}

func TestQuadraticWorkMeetsTheCostLimit(t *testing.T) {
	for _, source := range []string{
		`tool.args.l.all(x, !(null in tool.args.l))`,
		`tool.args.l.all(x, toJson(tool.args) != "")`,
	} {
		_, err := holds(t, source, longList(100_000))
		assert.ErrorContains(t, err, "passed the limit on its work", source)
	}
}

func BenchmarkLongList(b *testing.B) {
	program, err := expr.CompileCondition(`tool.args.l.exists(x, x.n == 2)`)
	require.NoError(b, err)
	for _, items := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			for event := longList(items); b.Loop(); {
				_, err = program.Holds(b.Context(), event)
			}
			require.NoError(b, err)
		})
	}
}

func TestTheCacheFollowsChanges(t *testing.T) {
	program, err := expr.Compile(`tool.args.a`)
	require.NoError(t, err)
	ctx := expr.WithCache(t.Context())
	for _, want := range []string{"1", "2", "12.0", "1187654321098765433", "100.00000000000000001", "1.50", "1e2", `[ 1e2 ]`} {
		got, err := program.JSON(ctx, call(`{"a":`+want+`}`))
		require.NoError(t, err)
		assert.JSONEq(t, want, string(got))
		assert.True(t, len(want) < 5 || want == string(got), "%s became %s", want, got)
	}
}

func TestWhatAnExpressionReads(t *testing.T) {
	program, err := expr.CompileCondition(`tool.args["a"][0].b == run.role || has(extra.x) || extra[tool.name] == 1`)
	require.NoError(t, err)
	assert.Equal(t, []string{"extra", "run.role", "tool.args", "tool.name"}, program.Reads())
	assert.ElementsMatch(t, [][]string{{"tool", "args", "a", "0", "b"}, {"run", "role"}, {"extra", "x"}, {"extra"}, {"tool", "name"}}, program.Paths())
	assert.False(t, program.NeverHolds())
	program, err = expr.CompileCondition(`1 > 2`)
	require.NoError(t, err)
	assert.True(t, program.NeverHolds())
}

func TestRecordConditions(t *testing.T) {
	failed := &bus.Record{
		Tenant: "acme", Name: "pay", Verdict: bus.Deny, Fields: map[string]bus.JSON{"amount": bus.JSON("100.00000000000000001")},
		Result: &bus.RecordedResult{Error: "boom"}, Hooks: []bus.HookRun{{Name: "a"}, {Name: "b", Shadow: true, Outcome: bus.OutcomeDeny}},
	}
	for _, source := range []string{
		`!result.ok`, `tenant == "acme" && name == "pay"`, `verdict == "deny" && interrupt.kind == ""`,
		`has(fields.amount) && fields.amount > 100`, `hooks.exists(h, h.shadow && h.outcome == "deny")`,
	} {
		program, err := expr.CompileRecordCondition(source)
		require.NoError(t, err)
		for want, record := range map[bool]*bus.Record{true: failed, false: {}} {
			got, err := program.HoldsFor(record)
			require.NoError(t, err, source)
			assert.Equal(t, want, got, source)
		}
	}
	_, err := expr.CompileRecordCondition(`tool.name == "a"`)
	assert.ErrorContains(t, err, "undeclared reference to 'tool'")
}

func TestSetsTakeLinearWork(t *testing.T) {
	allHold(t, call(`{"a":[1,2.0,"x",{"p":1,"q":[2]},1.0,{"q":[2.0],"p":1}]}`),
		`tool.args.a.distinct() == [1, 2, "x", {"p": 1, "q": [2]}]`, `sets.contains(tool.args.a, [2, 1])`, `!sets.contains(tool.args.a, ["1"])`,
		`sets.contains([], [])`, `sets.equivalent([1, 2, 2], [2, 1])`, `!sets.equivalent([1], [1, 2])`, `!sets.equivalent([1, 2], [1])`,
		`sets.intersects([1, 2], [2, 3])`, `!sets.intersects([1], [])`)
	// Pair by pair, each of these would take ten billion steps.
	numbers := strings.ReplaceAll(fmt.Sprint(rand.Perm(100_000)), " ", ",")
	long := call(`{"a":` + numbers + `}`)
	allHold(t, long, `tool.args.a.distinct().size() == 100000`, `sets.contains(tool.args.a, tool.args.a)`)
	_, err := holds(t, `tool.args.a.all(x, sets.contains(tool.args.a, [x]))`, long)
	require.ErrorContains(t, err, "limit on its work")
}

func TestHashAndFromJSON(t *testing.T) {
	event := call(`{"a":{"x":12,"y":["\u00e9"]},"b":{"y":["é"],"x":12.0},"text":"{\"id\": 7}","twice":"{\"a\":1,\"a\":2}"}`)
	allHold(t, event, `hash(tool.args.a) == hash(tool.args.b)`, `hash(12) != hash("12")`, `hash(["a", "b"]) != hash(["ab"])`,
		`hash([[1], 2]) != hash([[1, 2]])`, `hash(null) != hash("null")`, `hash(true) != hash("true")`, `hash(1e2) == hash(100u)`,
		`hash("a") == "`+fmt.Sprintf("%x", sha256.Sum256([]byte("s\x01a")))+`"`, `fromJson(tool.args.text).id == 7`)
	for _, source := range []string{`fromJson("no") == 1`, `fromJson("") == 1`, `fromJson(tool.args.twice).a == 1`} {
		_, err := holds(t, source, event)
		require.ErrorContains(t, err, "not JSON", source)
	}
}

func TestLiteralsThatCanNeverMatch(t *testing.T) {
	for source, warns := range map[string]bool{
		`tool.annotations.kind == "Shell"`: true, `"bash" != tool.annotations.kind`: true, `point in ["before_tool", "before-model"]`: true,
		`tenant == "acme*"`: true, `hostMatches(tool.args.url, "https://example.org")`: true,
		`tool.annotations.kind in ["shell", ""]`: false, `tool.name == "Shell"`: false, `tool.args.kind == "Shell"`: false, `agent == "Bot_1"`: false,
	} {
		program, err := expr.CompileCondition(source)
		require.NoError(t, err)
		assert.Equal(t, warns, len(program.Warnings()) > 0, source)
	}
}
