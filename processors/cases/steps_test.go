package cases_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/cases"
)

func TestEveryRecipePassesItsCases(t *testing.T) {
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	recipes := regexp.MustCompile("(?s)```yaml\n(.*?)```\\s*```yml\n(.*?)```").FindAllSubmatch(page, -1)
	require.Len(t, recipes, len(regexp.MustCompile("(?m)^## ").FindAll(page, -1)))
	for _, recipe := range recipes {
		config, file := filepath.Join(t.TempDir(), "c.yaml"), filepath.Join(t.TempDir(), "t.yaml")
		require.NoError(t, os.WriteFile(config, recipe[1], 0o600))
		// Run twice, a case shows that it starts with nothing stored.
		again := regexp.MustCompile(`(?m)^cases:\n  - name: `).ReplaceAll(recipe[2], []byte("  - name: again "))
		require.NoError(t, os.WriteFile(file, []byte(string(recipe[2])+string(again)), 0o600))
		report, err := cases.Run(t.Context(), file, cases.Options{Config: config})
		require.NoError(t, err)
		for _, result := range report.Cases {
			assert.Empty(t, result.Differences, "%s\n%q", result.Name, result.Trace())
		}
	}
}

func TestWhatSequencesLeaveInMemoryAndBudgets(t *testing.T) {
	config, file := filepath.Join(t.TempDir(), "c.yaml"), filepath.Join(t.TempDir(), "t.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`hooks:
  - {name: withhold, type: redact, with: {action: deny}}
  - {name: edited, type: remember, points: [after_tool], tools: [edit]}
  - {name: untested, type: deny, tools: [deploy], when: 'remembered("edited")'}
  - {name: once, type: deny, tools: [refund], when: 'remembered("refunded")'}
  - {name: refunded, type: remember, tools: [refund], with: {per: tool.args.order}}
  - {name: paid, type: budget, tools: [pay], with: {unit: amount, amount: tool.args.n, limit: 5}}`), 0o600))
	require.NoError(t, os.WriteFile(file, []byte(`cases:
  - name: a call whose result is withheld was made, and one that a hook answered was not
    run: {id: r}
    steps:
      - event: {tool: {name: edit}, result: {output: ok, handled_by: quota}}
      - {event: {tool: {name: deploy}}, expect: {verdict: continue}}
      - {event: {tool: {name: edit}, result: {output: bo@example.org}}, expect: {hook: withhold}}
      - {event: {tool: {name: deploy}}, expect: {hook: untested}}
  - name: equal values are one key
    steps:
      - event: {tool: {name: refund, args: {order: 7}}}
      - {event: {tool: {name: refund, args: {order: 7.0}}}, expect: {hook: once}}
      - {event: {tool: {name: refund, args: {order: 7.5}}}, expect: {verdict: continue}}
      - {event: {tool: {name: refund, args: {order: {a: 1, b: 2}}}}, expect: {verdict: continue}}
      - {event: {tool: {name: refund, args: {order: {b: 2, a: 1.0}}}}, expect: {hook: once}}
  - name: an after event belongs to the last call that went on
    steps:
      - event: {tool: {name: pay, args: {n: 5}}}
      - {event: {tool: {name: pay, args: {n: 1}}}, expect: {code: budget}}
      - event: {tool: {name: pay}, result: {error: declined}}
      - {event: {tool: {name: pay, args: {n: 5}}}, expect: {verdict: continue}}`), 0o600))
	report, err := cases.Run(t.Context(), file, cases.Options{Config: config})
	require.NoError(t, err)
	require.Len(t, report.Cases, 3)
	for _, result := range report.Cases {
		assert.Empty(t, result.Differences, result.Name)
	}
}

func TestAFailingStepIsNamed(t *testing.T) {
	for steps, want := range map[string]string{
		"{" + small + "}, {" + large + "expect: {verdict: continue}}, {" + small + "expect: {verdict: deny}}": "step 2, on line 4: verdict: expected continue, got deny",
		"{" + small + "}, {decide: approve, expect: {verdict: continue}}":                                     "step 2, on line 4: no approval is waiting",
		"{" + mail + "}, {" + small + "expect: {verdict: continue}}":                                          "step 1, on line 4: Hook review failed",
	} {
		report, err := run(t, head+"- {name: a, steps: ["+steps+"]}", cases.Options{})
		require.NoError(t, err)
		require.Len(t, report.Cases[0].Differences, 1, steps)
		assert.Contains(t, report.Cases[0].Differences[0], want)
	}
}

func TestFaultsInSteps(t *testing.T) {
	for entry, want := range map[string]string{
		"steps: []":                                           "expects nothing",
		"steps: [{" + small + "}]":                            "expects nothing",
		small + "steps: [{wait: 1h}]":                         "belong to each step",
		"steps: [{expect: {verdict: deny}}]":                  "a step needs an event",
		"steps: [{" + small + "retry: true}]":                 "one of event, retry and decide",
		"steps: [{retry: true, expect: {verdict: deny}}]":     "no event to send again",
		"at: noon, " + small + "expect: {verdict: deny}":      "at: it must be a time with its zone",
		"run: {usr: a}, " + small + "expect: {verdict: deny}": `did you mean "user"`,
	} {
		_, err := run(t, head+"- {name: a, "+entry+"}", cases.Options{})
		assert.ErrorContains(t, err, want, entry)
	}
}
