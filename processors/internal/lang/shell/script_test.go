package shell

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type scriptCase struct {
	check, argument, script string
	dialect                 Dialect
}

func scriptCases(t testing.TB) []scriptCase {
	return append(casesIn(t, "testdata/cases.txt", Bash), casesIn(t, "testdata/powershell.txt", PowerShell)...)
}

func casesIn(t testing.TB, file string, dialect Dialect) []scriptCase {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var all []scriptCase
	c := scriptCase{dialect: dialect}
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if heading, ok := strings.CutPrefix(line, "== "); ok {
			c.check, c.argument, _ = strings.Cut(heading, " ")
		} else if line != "" && c.check != "" {
			c.script = strings.ReplaceAll(line, "⏎", "\n")
			all = append(all, c)
		}
	}
	require.NotEmpty(t, all)
	return all
}

func parsed(t testing.TB, script string) *Script {
	s, err := Parse(script, Bash)
	require.NoError(t, err)
	return s
}

func pattern(t testing.TB, text string) Pattern {
	p, err := ParsePattern(text)
	require.NoError(t, err)
	return p
}

func TestCases(t *testing.T) {
	for _, c := range scriptCases(t) {
		for _, script := range []string{c.script, "\ufeff\r\n" + strings.ReplaceAll(c.script+"\n", "\n", "\r\n")} {
			s, err := Parse(script, c.dialect)
			require.NoError(t, err)
			var got bool
			switch c.check {
			case "runs", "spares":
				got, err = s.Runs(pattern(t, c.argument))
			case "touches", "leaves":
				got, err = s.Touches(c.argument), s.Err()
			case "opaque", "clear":
				got = s.Opaque()
			default:
				t.Fatalf("no check is named %s", c.check)
			}
			if want := listed("runs touches opaque", c.check); got != want || err != nil {
				t.Errorf("%s %s: %q gave %v, %v", c.check, c.argument, script, got, err)
			}
		}
	}
}

func TestCommandsAndFiles(t *testing.T) {
	s := parsed(t, `cd api && sudo cat "a b" *.go $X 2>&1 >out | xargs rm -f`)
	assert.Equal(t, [][]string{
		{"cd", "api"}, {"sudo", "cat", "a b", "*.go", "$X"}, {"cat", "a b", "*.go", "$X"}, {"xargs", "rm", "-f"}, {"rm", "-f"},
	}, s.Commands())
	assert.ElementsMatch(t, []string{"api", "api/out", "api/a b", "api/*.go", "$X"}, s.Files())
}

func TestBadSyntaxIsNeverASilentMiss(t *testing.T) {
	for _, script := range []string{"ls; secret 'open", `bash -c "secret ("`, "secret() ${(f)a}"} {
		s := parsed(t, script)
		assert.True(t, s.Opaque(), script)
		_, err := s.Runs(pattern(t, "git push"))
		require.Error(t, err, script)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestCarriageReturnsHideNothing(t *testing.T) {
	for _, script := range []string{"echo a\r#; git push", "echo \\\r\ngit push"} {
		runs, err := parsed(t, script).Runs(pattern(t, "git push"))
		require.NoError(t, err)
		assert.True(t, runs, "%q", script)
	}
}

func TestLimits(t *testing.T) {
	for script, want := range map[string]error{
		strings.Repeat("a", maxScriptBytes+1):             errTooLong,
		strings.Repeat("(", maxScriptBytes):               errTooDeep,
		strings.Repeat("$(", maxScriptBytes/2):            errTooDeep,
		strings.Repeat("eval ", 300) + "ls":               errTooDeep,
		strings.Repeat("sudo ", 300) + "ls":               errTooDeep,
		"echo $((" + strings.Repeat("1+", 9000) + "1))":   errTooDeep,
		"echo " + strings.Repeat("{a,b}", 40):             errTooLarge,
		"a=aaaaaaaa;" + strings.Repeat("a=$a$a$a$a;", 40): errTooLarge,
	} {
		_, err := Parse(script, Bash)
		assert.ErrorIs(t, err, want, script[:20])
	}
}

func TestLongScriptsAreReadWhole(t *testing.T) {
	for _, start := range []string{
		strings.Repeat("ls -l a\n", 100_000),
		strings.Repeat("true && ", 20_000),
		strings.Repeat("cat | ", 5000),
		"cat <<EOF >a\n" + strings.Repeat("some text\n", 100_000) + "EOF\n",
	} {
		runs, err := parsed(t, start+"git push").Runs(pattern(t, "git push"))
		require.NoError(t, err)
		assert.True(t, runs)
	}
}

func TestPowerShellLimits(t *testing.T) {
	for script, want := range map[string]error{
		strings.Repeat("(", maxScriptBytes):                    errTooDeep,
		strings.Repeat(`"$(`, maxScriptBytes/3):                errTooDeep,
		strings.Repeat("$a=", maxScriptBytes/3):                errTooDeep,
		strings.Repeat("iex ", 300) + "ls":                     errTooDeep,
		"$a='aaaaaaaa';" + strings.Repeat(`$a="$a$a";`, 60):    errTooLarge,
		strings.Repeat("Get-Item -Force a\n", 5000):            nil,
		"echo @'\n" + strings.Repeat("text\n", 100_000) + "'@": nil,
		"gc " + strings.Repeat("'file.txt',", 20_000) + "a":    nil,
		"$a = " + strings.Repeat("'file.txt',", 20_000) + "1":  nil,
	} {
		_, err := Parse(script, PowerShell)
		assert.ErrorIs(t, err, want, script[:20])
	}
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"", " ", "-rf", "curl | sh", "a; b", "git $x", "a > b", "A=1", "'open"} {
		_, err := ParsePattern(text)
		assert.Error(t, err, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range scriptCases(f) {
		f.Add(c.script, uint8(c.dialect))
	}
	push := pattern(f, "git push --force")
	f.Fuzz(func(t *testing.T, script string, dialect uint8) {
		s, err := Parse(script, Dialect(dialect%3))
		if err != nil {
			require.Contains(t, []error{errTooLong, errTooDeep, errTooLarge}, err)
			return
		}
		if _, err := s.Runs(push); err != nil {
			require.True(t, s.Opaque())
		}
		s.Touches("*/.env*")
		for _, words := range append(s.Commands(), s.Files()) {
			require.NotContains(t, strings.Join(words, " "), unknownStart)
		}
	})
}

func BenchmarkRuns(b *testing.B) {
	push := pattern(b, "git push --force")
	for b.Loop() {
		_, _ = parsed(b, `cd api && go test ./... | tail -5 && git commit -am "Fix it" && git push origin main`).Runs(push)
	}
}
