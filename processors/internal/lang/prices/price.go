// Package prices reads price lists, and works out what a model call costs. Budgets and records use nothing else for that.
package prices

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
)

// The kinds of token, in the order of Rates. The ledger stores that order.
const (
	Input = iota
	Output
	CachedInput
	CacheWrite
	CacheWrite1h
	kinds
)

const (
	// A rate has this many decimal places in dollars per token.
	rateDigits = 18
	// maxRateDigits keeps a rate under about a million dollars a token.
	maxRateDigits = rateDigits + 6
	maxTiers      = 16
	// maxCost is just over a billion dollars, which is above every budget's limit.
	maxCost = 1e18 + 1
)

// Rates are what one token of each kind costs, in units of 10^-18 dollars. They are shared, and never written to.
type Rates [kinds]*big.Int

// Tier has the rates for every token of a call whose input is above a size.
type Tier struct {
	Above int64 `json:"above,omitzero"`
	Rates Rates `json:"rates"`
}

// Price is one model's tiers, smallest first. The first applies to any call. Nil is no price.
type Price []Tier

// RatesAt returns the rates for a call with this many input tokens.
func (p Price) RatesAt(input int64) Rates {
	for _, tier := range slices.Backward(p[1:]) {
		if input > tier.Above {
			return tier.Rates
		}
	}
	return p[0].Rates
}

// Cost returns what a call costs, rounded up once to a billionth of a dollar.
func (p Price) Cost(usage bus.Usage) bus.USD {
	tokens, input := split(usage)
	var total, part big.Int
	for kind, rate := range p.RatesAt(input) {
		if tokens[kind] > 0 && rate != nil {
			total.Add(&total, part.Mul(part.SetInt64(tokens[kind]), rate))
		}
	}
	total.Quo(total.Add(&total, part.SetInt64(1e9-1)), big.NewInt(1e9))
	if !total.IsInt64() {
		return maxCost
	}
	return bus.USD(min(total.Int64(), maxCost))
}

// split counts each token under one kind. A caller that reports a part beside its whole, and not in it, still pays for the part.
func split(usage bus.Usage) (tokens [kinds]int64, input int64) {
	bounded := func(count int64) int64 { return min(max(count, 0), 1<<61) }
	cached, forAnHour := bounded(usage.CachedInputTokens), bounded(usage.CacheWrite1hTokens)
	written := max(bounded(usage.CacheWriteTokens), forAnHour)
	input = max(bounded(usage.InputTokens), cached+written)
	return [kinds]int64{input - cached - written, bounded(usage.OutputTokens), cached, written - forAnHour, forAnHour}, input
}

// newPrice fills in the rates that were not given. given is by the size above which
// they apply, and has input and output at size 0.
func newPrice(given map[int64]Rates) (Price, error) {
	if len(given) > maxTiers {
		return nil, fmt.Errorf("there can be rates for %d context sizes at most", maxTiers)
	}
	var price Price
	var known Rates
	for _, above := range slices.Sorted(maps.Keys(given)) {
		if given[above][Input] != nil {
			// Providers set this rate as a multiple of the input's, so it does not carry over to a dearer input.
			known[CacheWrite1h] = new(big.Int).Lsh(given[above][Input], 1)
		}
		for kind, rate := range given[above] {
			known[kind] = cmp.Or(rate, known[kind])
		}
		tier := Tier{Above: above}
		for kind, rate := range known {
			tier.Rates[kind] = cmp.Or(rate, known[Input])
		}
		price = append(price, tier)
	}
	return price, nil
}

func (p Price) equals(other Price) bool {
	return slices.EqualFunc(p, other, func(a, b Tier) bool {
		return a.Above == b.Above && slices.EqualFunc(a.Rates[:], b.Rates[:], func(x, y *big.Int) bool { return x.Cmp(y) == 0 })
	})
}

func (p Price) isFree() bool { return p[0].Rates[Input].Sign() == 0 && p[0].Rates[Output].Sign() == 0 }

// parseRate returns text times 10^digits, with no floating point on the way.
func parseRate(text string, digits int) (*big.Int, error) {
	whole, fraction, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), ".")
	if all := whole + fraction; all == "" || strings.Trim(all, "0123456789") != "" {
		return nil, errors.New("it must be a number of 0 or more, in plain digits")
	}
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	switch {
	case len(fraction) > digits:
		return nil, fmt.Errorf("it can have %d decimal places at most", digits)
	case len(whole)+digits > maxRateDigits:
		return nil, errors.New("it is too large")
	}
	rate, _ := new(big.Int).SetString("0"+whole+fraction+strings.Repeat("0", digits-len(fraction)), 10)
	return rate, nil
}
