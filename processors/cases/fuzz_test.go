package cases_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/cases"
)

const fuzzedBaseline = `
lists: {admins: [u-1]}
hooks:
  - {name: team, type: include, with: {file: team.yaml}}
  - {name: baseline, type: deny, tools: [drop_table]}
`

// FuzzTeamFileAndCases covers YAML, lists, conditions and steps. No team file may let the last call through.
func FuzzTeamFileAndCases(f *testing.F) {
	f.Add(`
lists: {hosts: ["*.example.org", 7, true]}
hooks:
  - {name: seen, type: remember, with: {values: 'fromJson(tool.args.ids)', keep_for: 1h}}
  - {name: loop, type: deny, when: 'times("seen", hash([1])) > 5 || run.user in lists.admins'}
  - {name: ask, type: approval, tools: [refund], with: {once: true, show: [tool.args.ids]}}
  - {name: cap, type: budget, with: {unit: amount, amount: tool.args.n, limit: 5.5, warn_at: [0.8], window: day}}
`, `
cases:
  - name: a refund
    run: {id: r-1}
    at: 2030-01-07T23:00:00Z
    steps:
      - {event: {tool: {name: refund, args: {n: 1.5, ids: "[1]"}}}, repeat: 2, expect: {paused: true}}
      - {wait: 2h, decide: approve, expect: {verdict: continue}}
      - {retry: true, expect: {verdict: deny}}
`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, team, steps string) {
		const denied = `cases: [{name: a, event: {tool: {name: drop_table}}, expect: {verdict: continue}}]`
		for name, text := range map[string]string{"hookrail.yaml": fuzzedBaseline, "team.yaml": team, "steps.yaml": steps, "denied.yaml": denied} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		options := cases.Options{Config: filepath.Join(dir, "hookrail.yaml")}
		_, _ = cases.Run(t.Context(), filepath.Join(dir, "steps.yaml"), options)
		if report, err := cases.Run(t.Context(), filepath.Join(dir, "denied.yaml"), options); err == nil {
			require.Equal(t, 1, report.Failed)
		}
	})
}
