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
		"at: noon, " + small + "expect: {verdict: deny}":      "at: ",
		"run: {usr: a}, " + small + "expect: {verdict: deny}": `did you mean "user"`,
	} {
		_, err := run(t, head+"- {name: a, "+entry+"}", cases.Options{})
		assert.ErrorContains(t, err, want, entry)
	}
}
