package budget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
)

// Price is in dollars per million tokens.
type Price struct {
	Input       Number `yaml:"input" doc:"Dollars per million input tokens."`
	Output      Number `yaml:"output" doc:"Dollars per million output tokens."`
	CachedInput Number `yaml:"cached_input" doc:"For input read from the provider's cache. Default: input."`
	CacheWrite  Number `yaml:"cache_write" doc:"For input written to the provider's cache. Default: input."`
}

// priceList has the most exact globs first, so that the file's order does not matter.
type priceList []modelPrice

type modelPrice struct {
	glob string
	ledger.Price
}

func newPriceList(prices map[string]Price) (priceList, error) {
	var list priceList
	for _, glob := range slices.Sorted(maps.Keys(prices)) {
		given, price := prices[glob], ledger.Price{}
		if given.Input == "" || given.Output == "" {
			return nil, fmt.Errorf("prices: %s needs both input and output; write 0 for what is free", glob)
		}
		for _, part := range [...]struct {
			text Number
			into *int64
		}{
			{given.Input, &price.Input}, {given.Output, &price.Output},
			{cmp.Or(given.CachedInput, given.Input), &price.CachedInput}, {cmp.Or(given.CacheWrite, given.Input), &price.CacheWrite},
		} {
			var err error
			if *part.into, err = ledger.ParsePrice(string(part.text)); err != nil {
				return nil, fmt.Errorf("prices: %s: %w", glob, err)
			}
		}
		list = append(list, modelPrice{glob, price})
	}
	slices.SortStableFunc(list, func(a, b modelPrice) int {
		starsA, starsB := strings.Count(a.glob, "*"), strings.Count(b.glob, "*")
		return cmp.Or(cmp.Compare(len(b.glob)-starsB, len(a.glob)-starsA), cmp.Compare(starsA, starsB))
	})
	return list, nil
}

func (l priceList) find(model string) (ledger.Price, bool) {
	for _, p := range l {
		if match.Glob(p.glob, model) {
			return p.Price, true
		}
	}
	return ledger.Price{}, false
}
