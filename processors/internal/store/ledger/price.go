package ledger

import (
	"math/big"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
)

// flatPrice is a price as earlier versions know it: one tier, in trillionths of a dollar per token.
// They settle a hold by it, and keep only it when they rewrite the call's row.
type flatPrice struct {
	Input       int64 `json:"input"`
	Output      int64 `json:"output"`
	CachedInput int64 `json:"cached_input"`
	CacheWrite  int64 `json:"cache_write"`
}

// trillionth is in the unit of prices.Rates.
const trillionth = 1e6

// flatten takes the tier that a call was reserved in, and rounds its rates up.
func flatten(price prices.Price, usage bus.Usage) flatPrice {
	if price == nil {
		return flatPrice{}
	}
	rates := price.RatesAt(usage.InputTokens)
	flat := func(kind int) int64 {
		rate := new(big.Int).Add(rates[kind], big.NewInt(trillionth-1))
		return rate.Quo(rate, big.NewInt(trillionth)).Int64()
	}
	return flatPrice{flat(prices.Input), flat(prices.Output), flat(prices.CachedInput), flat(prices.CacheWrite)}
}

func (h *hold) price(unit Unit) prices.Price {
	if len(h.Tiers) > 0 || unit != USD {
		return h.Tiers
	}
	rate := func(flat int64) *big.Int { return new(big.Int).Mul(big.NewInt(flat), big.NewInt(trillionth)) }
	p := &h.Flat
	return prices.Price{{Rates: prices.Rates{rate(p.Input), rate(p.Output), rate(p.CachedInput), rate(p.CacheWrite), rate(2 * p.Input)}}}
}
