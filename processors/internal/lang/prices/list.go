package prices

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

// Number is a decimal as it was written, so that no digit is lost to floating point.
type Number string

// UnmarshalText keeps the text, which its user checks.
func (n *Number) UnmarshalText(text []byte) error {
	*n = Number(text)
	return nil
}

// Settings is a model's price in a configuration, in dollars per million tokens.
type Settings struct {
	Input        Number              `yaml:"input" doc:"Dollars per million input tokens."`
	Output       Number              `yaml:"output" doc:"Dollars per million output tokens."`
	CachedInput  Number              `yaml:"cached_input" doc:"For input read from the provider's cache. Default: input."`
	CacheWrite   Number              `yaml:"cache_write" doc:"For input written to the provider's cache. Default: input."`
	CacheWrite1h Number              `yaml:"cache_write_1h" doc:"For input written to the cache for an hour. Default: twice input."`
	Above        map[string]Settings `yaml:"above" doc:"A number of input tokens, and the rates for the whole of a call with more than that."`
}

var settingNames = [kinds]string{"input", "output", "cached_input", "cache_write", "cache_write_1h"}

// List has the prices of models. The zero value has none.
type List struct {
	// globs are in order of exactness, so that their order in the configuration does not matter.
	globs []globPrice
	file  File
}

type globPrice struct {
	glob  string
	price Price
}

// NewList returns the prices that are given by glob, and for other models those of file, which may be nil.
func NewList(byGlob map[string]Settings, file File) (List, error) {
	list := List{file: file}
	for _, glob := range slices.Sorted(maps.Keys(byGlob)) {
		settings := byGlob[glob]
		if settings.Input == "" || settings.Output == "" {
			return List{}, fmt.Errorf("prices: %s needs both input and output; write 0 for what is free", glob)
		}
		price, err := settings.price()
		if err != nil {
			return List{}, fmt.Errorf("prices: %s: %w", glob, err)
		}
		list.globs = append(list.globs, globPrice{glob, price})
	}
	slices.SortStableFunc(list.globs, func(a, b globPrice) int {
		starsA, starsB := strings.Count(a.glob, "*"), strings.Count(b.glob, "*")
		return cmp.Or(cmp.Compare(len(b.glob)-starsB, len(a.glob)-starsA), cmp.Compare(starsA, starsB))
	})
	return list, nil
}

// IsEmpty reports whether no model has a price.
func (l List) IsEmpty() bool { return len(l.globs)+len(l.file) == 0 }

// Find returns a model's price, or nil.
func (l List) Find(model string) Price {
	for _, p := range l.globs {
		if match.Glob(p.glob, model) {
			return p.price
		}
	}
	return l.file[model]
}

func (s *Settings) price() (_ Price, err error) {
	given := map[int64]Rates{}
	if given[0], err = s.rates(); err != nil {
		return nil, err
	}
	for _, size := range slices.Sorted(maps.Keys(s.Above)) {
		above, err := strconv.ParseInt(strings.ReplaceAll(size, "_", ""), 10, 64)
		tier := s.Above[size]
		if _, isRepeat := given[above]; err != nil || above <= 0 || isRepeat || tier.Above != nil {
			return nil, errors.New("above takes different numbers of tokens, each with its rates, such as {200000: {input: 6, output: 22.5}}")
		}
		if given[above], err = tier.rates(); err != nil {
			return nil, fmt.Errorf("above %d: %w", above, err)
		}
	}
	return newPrice(given)
}

func (s *Settings) rates() (rates Rates, err error) {
	for kind, text := range [kinds]Number{s.Input, s.Output, s.CachedInput, s.CacheWrite, s.CacheWrite1h} {
		if text == "" {
			continue
		}
		if rates[kind], err = parseRate(string(text), rateDigits-6); err != nil {
			return rates, fmt.Errorf("%s: %w", settingNames[kind], err)
		}
	}
	return rates, nil
}
