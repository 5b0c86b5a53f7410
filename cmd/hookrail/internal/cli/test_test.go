package cli

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

func TestInitThenTest(t *testing.T) {
	t.Chdir(t.TempDir())
	run := func(args ...string) (string, error) {
		var out strings.Builder
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	suite := func() junitSuite {
		text, err := os.ReadFile("r.xml")
		require.NoError(t, err)
		var report junitReport
		require.NoError(t, xml.Unmarshal(text, &report))
		return report.Suites[0]
	}
	_, err := run("init")
	require.NoError(t, err)
	out, err := run("test", "hookrail.test.yaml")
	require.NoError(t, err)
	assert.Contains(t, out, " passed, 0 failed, against hookrail.yaml")

	require.NoError(t, os.WriteFile("t.yaml", []byte(`cases: [{name: "<a>\e[2J", event: {tool: {name: t}}, expect: {verdict: continue}}]`), 0o600))
	out, err = run("test", "t.yaml", "-c", "hookrail.yaml", "--junit", "r.xml")
	assert.Equal(t, &cmdline.ExitError{Status: cmdline.ExitFailed}, err)
	assert.Contains(t, out, "FAIL  <a>\\x1b[2J (t.yaml:1)\n      verdict: expected continue, got deny\n      | tools-by-role ")
	assert.Equal(t, 1, suite().Failures)
	assert.Equal(t, "verdict: expected continue, got deny", suite().Cases[0].Failure.Message)

	out, err = run("test", "t.yaml", "hookrail.test.yaml", "-c", "hookrail.yaml", "--json")
	require.Error(t, err)
	var all testRun
	require.NoError(t, json.Unmarshal([]byte(out), &all))
	assert.Equal(t, []int{1, 2}, []int{all.Failed, len(all.Files)})

	_, err = run("test", "t.yaml", "--junit", "r.xml")
	require.ErrorContains(t, err, "names no configuration")
	assert.Equal(t, 1, suite().Errors)
}
