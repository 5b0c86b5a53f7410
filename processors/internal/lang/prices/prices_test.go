package prices_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
)

const file = "\ufeff" + `{
  "sample_spec": {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "max_tokens": "a sentence"},
  "comment": "not a model",
  "large": {"litellm_provider": "maker", "input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05,
    "cache_read_input_token_cost": 3e-07, "cache_creation_input_token_cost": 3.75e-06, "cache_creation_input_token_cost_above_1hr": 6e-06,
    "input_cost_per_token_above_200k_tokens": 6e-06, "output_cost_per_token_above_200k_tokens": 2.25e-05,
    "input_cost_per_token_above_200k_tokens_priority": 1},
  "host/ranged": {"tiered_pricing": [
    {"range": [0, 1000.0], "input_cost_per_token": 1e-06, "output_cost_per_token": 0},
    {"range": [1000.0, 2000.0], "input_cost_per_token": 2e-06, "output_cost_per_token": 0}]},
  "host/noisy": {"input_cost_per_token": 2.9999900000000002e-06, "output_cost_per_token": "1.23456e-10", "cache_read_input_token_cost": null},
  "host/open": {"input_cost_per_token": 1e-06, "output_cost_per_token": 1e-06},
  "other/open": {"input_cost_per_token": 2e-06, "output_cost_per_token": 1e-06},
  "local/small": {"input_cost_per_token": 0, "output_cost_per_token": 0},
  "by-query": {"input_cost_per_token": 0, "output_cost_per_token": 0, "input_cost_per_query": 0.002},
  "by-image": {"output_cost_per_image": 0.04},
  "negative": {"input_cost_per_token": -1, "output_cost_per_token": 1e-06},
  "replaced": {"input_cost_per_token": 1, "output_cost_per_token": 1}
}`

func TestCallsCostWhatProvidersBill(t *testing.T) {
	parsed, problems, err := prices.ParseFile([]byte(file))
	require.NoError(t, err)
	require.Len(t, problems, 1)
	assert.ErrorContains(t, problems[0], `"negative" is unpriced: input_cost_per_token`)
	list, err := prices.NewList(map[string]prices.Settings{
		"re*":   {Input: "3", Output: "15", CacheWrite: "3.75", Above: map[string]prices.Settings{"200_000": {Input: "6"}}},
		"rest":  {Input: "0.000000000001", Output: "0"},
		"reset": {Input: "1", Output: "1", CacheWrite1h: "5"},
	}, parsed)
	require.NoError(t, err)

	hour := bus.Usage{InputTokens: 100_000, CacheWriteTokens: 100_000, CacheWrite1hTokens: 100_000}
	for _, c := range []struct {
		model string
		usage bus.Usage
		want  string
	}{
		{"large", bus.Usage{InputTokens: 1000, OutputTokens: 100, CachedInputTokens: 600, CacheWriteTokens: 200}, "0.00303"},
		{"maker/large", hour, "0.6"},
		{"large", bus.Usage{CacheWrite1hTokens: 100_000}, "0.6"},
		{"large", bus.Usage{InputTokens: 200_000, OutputTokens: 1000}, "0.615"},
		{"large", bus.Usage{InputTokens: 200_001, OutputTokens: 1000}, "1.222506"},
		{"large", bus.Usage{InputTokens: 300_000, CachedInputTokens: 200_000, CacheWriteTokens: 100_000, CacheWrite1hTokens: 100_000}, "1.26"},
		{"large", bus.Usage{InputTokens: math.MaxInt64, CachedInputTokens: math.MaxInt64, CacheWriteTokens: math.MaxInt64}, "1000000000.000000001"},
		{"ranged", bus.Usage{InputTokens: 1000}, "0.001"},
		{"host/ranged", bus.Usage{InputTokens: 1001}, "0.002002"},
		{"noisy", bus.Usage{InputTokens: 1e6, CachedInputTokens: 1e6}, "2.99999"},
		{"noisy", bus.Usage{OutputTokens: 1e6}, "0.000123456"},
		{"local/small", hour, "0"},
		{"replaced", hour, "0.6"},
		{"replaced", bus.Usage{InputTokens: 300_000, CachedInputTokens: 100_000, OutputTokens: 1000}, "1.815"},
		{"reset", hour, "0.5"},
		{"rest", bus.Usage{InputTokens: 1}, "0.000000001"},
	} {
		assert.Equal(t, c.want, list.Find(c.model).Cost(c.usage).String(), "%s %+v", c.model, c.usage)
	}
	for _, model := range []string{"sample_spec", "open", "small", "by-query", "by-image", "negative", "other/large", ""} {
		assert.Nil(t, list.Find(model), model)
	}
}

func TestBadPricesNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{"": "JSON object", "[]": "JSON object", file[:200]: "JSON object", `{"a":{}}`: "no model"} {
		_, _, err := prices.ParseFile([]byte(text))
		assert.ErrorContains(t, err, want)
	}
	_, _, err := prices.ParseFile([]byte(`{"m": {"input_cost_per_token": "x", "output_cost_per_token": 1}}`))
	assert.ErrorContains(t, err, `"m" is unpriced: input_cost_per_token must be a number`)
	for want, settings := range map[string]prices.Settings{
		"plain digits":            {Input: "-1", Output: "1"},
		"12 decimal places":       {Input: "1", Output: "0.0000000000001"},
		"m: output: it must":      {Input: "1", Output: "$3"},
		"too large":               {Input: "1000000000001", Output: "1"},
		"above takes":             {Input: "1", Output: "1", Above: map[string]prices.Settings{"200k": {}}},
		"above 5: input: it must": {Input: "1", Output: "1", Above: map[string]prices.Settings{"5": {Input: "x"}}},
	} {
		_, err := prices.NewList(map[string]prices.Settings{"m": settings}, nil)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(file))
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, _, err := prices.ParseFile(text)
		require.Equal(t, err == nil, len(parsed) > 0)
		for _, price := range parsed {
			less := price.Cost(bus.Usage{InputTokens: 300_000, CachedInputTokens: 7, CacheWrite1hTokens: 9})
			more := price.Cost(bus.Usage{InputTokens: 300_000, CachedInputTokens: 7, CacheWrite1hTokens: 9, OutputTokens: 1e12})
			require.True(t, 0 <= less && less <= more)
		}
	})
}
