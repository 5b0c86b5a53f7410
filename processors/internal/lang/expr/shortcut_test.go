package expr

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func TestAShortcutNeverDisagreesWithTheInterpreter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	literal := func() string {
		return pick(`"ab"`, `"b"`, `""`, `1`, `1.0`, `100`, `0.1`, `9007199254740993`, `true`, `null`)
	}
	var condition func(depth int, names ...string) string
	condition = func(depth int, names ...string) string {
		name := pick(names...)
		switch random.IntN(6 + 4*min(depth, 1)) {
		case 0:
			return name + pick(" == ", " != ", " < ", " >= ", " + 1 > ") + literal()
		case 1:
			return literal() + pick(" in ", " == ", " > ") + name
		case 2:
			return fmt.Sprintf("%s in [%s, %s]", name, literal(), literal())
		case 3, 4:
			return name + pick(".startsWith", ".endsWith", ".contains", ".matches") + pick(`("a")`, `("b$")`, `("b")`)
		case 5:
			return name
		case 6:
			return "!(" + condition(depth-1, names...) + ")"
		case 7:
			item := pick("x", "tool")
			return fmt.Sprintf("%s.%s(%s, %s)", name, pick("exists", "exists", "all"), item, condition(depth-1, item, item, item+".name", "run.role"))
		}
		return "(" + condition(depth-1, names...) + pick(" && ", " || ") + condition(depth-1, names...) + ")"
	}
	value := func() string {
		return pick(literal(), literal(), `100.00000000000000001`, `1e9999`, `["b",1]`, `[true,"ab"]`, `[{"name":"ab"},1e9999]`, `{"name":"b","ab":1}`,
			`[`+strings.Repeat(`"c",`, maxShortcutItems)+`"ab"]`)
	}
	answered := 0
	for range 1500 {
		source := condition(2, "tool.args.a", "tool.args.b", "tool.args.a.name", "tool.args.gone", "tool.name", "tool.paths")
		program, err := CompileCondition(source)
		if err != nil || program.shortcut == nil {
			continue
		}
		for range 30 {
			args := fmt.Sprintf(`{"a":%s,"b":%s}`, value(), value())
			s := program.acquire(t.Context(), &bus.Event{Data: bus.Data{Tool: bus.Tool{Name: "ab", Args: bus.JSON(args), Paths: []string{"b"}}}})
			if got, sure := program.shortcut(s, nil).(types.Bool); sure {
				want, err := program.eval(s)
				require.NoError(t, err, "%s on %s", source, args)
				require.Equal(t, want, got, "%s on %s", source, args)
				answered++
			}
		}
	}
	require.Greater(t, answered, 3000)
}

func TestAMatcherAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	join := func(parts ...string) (text string) {
		for range random.IntN(6) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	matched := 0
	for range 3000 {
		source := join("(?i)", "(?-i)", "sk", "K", "ſ", "é", "i", "|", "(s|k)", "(ks)", "?", "+", "*", "{0}", `\b`, "^", ".", "[sS]")
		pattern, err := regexp.Compile(source)
		if err != nil {
			continue
		}
		matches, err := compileMatcher(source)
		require.NoError(t, err)
		for range 40 {
			text := join("s", "S", "k", "K", "\u212a", "ſ", "É", "İ", "I", " ", "\xff")
			require.Equal(t, pattern.MatchString(text), matches(text), "%q on %q", source, text)
			if matches(text) {
				matched++
			}
		}
	}
	require.Greater(t, matched, 5000)
}
