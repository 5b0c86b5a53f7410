package loader_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

func TestObserversAndMetricsLoad(t *testing.T) {
	const text = `
metrics: {labels: [user, fields.org]}
observers:
  - {name: approvals, type: Webhook, when: 'interrupt.kind == "approval"', on_reject: skip, with: {url: "${URL}", batch: 5}}
  - {name: large, type: file, from: start, tools: pay, when: fields.amount > 100, with: {path: large.jsonl}}
`
	load := func(url string) *loader.Config {
		loaded, err := loader.Parse("c.yaml", []byte(text), loader.Options{LookupEnv: func(string) (string, bool) { return url, true }})
		require.NoError(t, err)
		return loaded
	}
	loaded, moved := load("https://a.example"), load("https://b.example")
	assert.Equal(t, []string{"user", "fields.org"}, loaded.Metrics.Labels)
	assert.Contains(t, loaded.Warnings, "c.yaml:2: the label fields.org stays empty unless the workers' audit.fields has org")

	approvals, large := loaded.Observers[0], loaded.Observers[1]
	assert.True(t, approvals.SkipRejected && large.FromStart)
	assert.Equal(t, 5, approvals.Sink.BatchSize())
	assert.Empty(t, approvals.Selector.Excludes("", "", "", ""), "the record of a bad subject")
	assert.NotEmpty(t, large.Selector.Excludes("acme", "bot", bus.BeforeModel, "pay"))
	for want, record := range map[bool]*bus.Record{true: {Interrupt: &bus.Interrupt{Kind: bus.InterruptApproval}}, false: {}} {
		holds, err := approvals.When(record)
		require.NoError(t, err)
		assert.Equal(t, want, holds)
	}
	_, err := large.When(&bus.Record{})
	require.Error(t, err)
	assert.NotEqual(t, approvals.Version, moved.Observers[0].Version)
	assert.Equal(t, large.Version, moved.Observers[1].Version)
}

func TestBadObserversAndMetricsAreRefused(t *testing.T) {
	const file = "observers:\n- {name: a, type: file, with: {path: x}}\n"
	for text, want := range map[string]string{
		"metrics: {labels: [usr]}":                                      `c.yaml:1: metrics: the label "usr" must be one of`,
		"observers: [archive]":                                          "c.yaml:1: an observer is a mapping",
		"observers: [{name: a, type: mail}]":                            "type must be one of webhook, file",
		"observers: [{name: a, type: file}]":                            "observer a: path is required",
		"observers: [{name: a, type: webhook, with: {uri: x}}]":         `observer a: unknown key "uri"`,
		"observers: [{name: a b, type: file, with: {path: x}}]":         `the observer name "a b" must be`,
		file + "- {name: a, type: file, with: {path: y}}":               `c.yaml:3: two observers are named "a"`,
		file + "- {name: b, type: file, with: {path: x}}":               "write to the same file",
		file + "- {name: b, type: file, when: verdic, with: {path: y}}": "c.yaml:3: observer b: when:",
		file + "- {name: b, type: file, tenants: [], with: {path: y}}":  "it could never run",
	} {
		_, err := loader.Parse("c.yaml", []byte(text), loader.Options{})
		assert.ErrorContains(t, err, want)
	}
}
