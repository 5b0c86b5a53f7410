package bus_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func TestARecordKeepsItsCostExactly(t *testing.T) {
	for cost, text := range map[bus.USD]string{0: "0", 1: "0.000000001", 600_000_000: "0.6", 100e9: "100", math.MaxInt64: "9223372036.854775807"} {
		record := bus.Record{Result: &bus.RecordedResult{CostUSD: &cost, Usage: &bus.Usage{CacheWriteTokens: 2, CacheWrite1hTokens: 1}}}
		assert.Contains(t, string(record.Encode()), `"cost_usd":`+text+`}`)
		read, err := bus.DecodeRecord(record.Encode())
		require.NoError(t, err)
		assert.Equal(t, record.Result, read.Result)
	}
	assert.NotContains(t, string((&bus.Record{Result: &bus.RecordedResult{}}).Encode()), "cost_usd")
}

func TestDollarsAreReadWholeOrRefused(t *testing.T) {
	var amount bus.USD
	require.NoError(t, amount.UnmarshalJSON([]byte("1.5e-07")))
	assert.Equal(t, bus.USD(150), amount)
	for _, text := range []string{"-1", "0.0000000001", "1e-10", "1e10", "1e999", `"1"`} {
		assert.Error(t, amount.UnmarshalJSON([]byte(text)), text)
	}
	assert.Equal(t, bus.USD(math.MaxInt64), amount.Plus(math.MaxInt64))
}
