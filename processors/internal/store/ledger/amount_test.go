package ledger

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
)

func TestDollarsAreExact(t *testing.T) {
	for text, shown := range map[string]string{"0.1": "0.10", "$12": "12.00", "1_000.000000001": "1000.000000001", ".5": "0.50", "0": "0.00"} {
		amount, err := USD.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, shown, USD.Format(amount))
	}
	for _, bad := range []string{"", ".", "-1", "1,50", "1.2.3", "1e3", "NaN", "0.0000000001", "1000000001"} {
		_, err := USD.Parse(bad)
		require.Error(t, err, bad)
	}
}

func TestAHoldKeepsItsPriceForEarlierVersions(t *testing.T) {
	list, err := prices.NewList(map[string]prices.Settings{
		"m": {Input: "3", Output: "15", Above: map[string]prices.Settings{"1000": {Input: "6", Output: "22.5000001"}}},
	}, nil)
	require.NoError(t, err)
	price := list.Find("m")
	stored, err := json.Marshal(hold{Tiers: price, Flat: flatten(price, bus.Usage{InputTokens: 2000})})
	require.NoError(t, err)
	assert.Contains(t, string(stored), `"price":{"input":6000000,"output":22500001,"cached_input":6000000,"cache_write":6000000}`)

	var h hold
	require.NoError(t, json.Unmarshal(stored, &h))
	usage := bus.Usage{InputTokens: 1000, CacheWriteTokens: 500, CacheWrite1hTokens: 500}
	assert.Equal(t, "0.0045", h.price(USD).Cost(usage).String())
	h.Tiers = nil
	assert.Equal(t, "0.009", h.price(USD).Cost(usage).String(), "as an earlier version has rewritten it")
}
