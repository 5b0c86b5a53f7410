package ledger

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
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
	price := Price{Input: 3_000_000, Output: 15_000_000, CachedInput: 300_000, CacheWrite: 3_750_000}
	usage := bus.Usage{InputTokens: 1000, OutputTokens: 100, CachedInputTokens: 600, CacheWriteTokens: 200}
	assert.Equal(t, "0.00303", USD.Format(USD.cost(usage, price)))
	assert.EqualValues(t, 1, USD.cost(bus.Usage{InputTokens: 1}, Price{Input: 1}), "rounded up")
	assert.EqualValues(t, maxAmount+1, USD.cost(bus.Usage{InputTokens: math.MaxInt64, OutputTokens: math.MaxInt64}, price))
}
