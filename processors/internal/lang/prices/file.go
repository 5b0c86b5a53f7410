package prices

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is LiteLLM's price list, by every name that a model can be called by.
type File map[string]Price

// entry is what the file says of one model.
type entry map[string]jsontext.Value

// rateNames are LiteLLM's names for dollars per token.
var rateNames = [kinds]string{
	"input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost",
	"cache_creation_input_token_cost", "cache_creation_input_token_cost_above_1hr",
}

var tierName = regexp.MustCompile(`^input_cost_per_token(_above_([1-9][0-9]{0,8})(k?)_tokens)$`)

// The published list has had repeated names. The last one counts, as in LiteLLM.
var lastNameCounts = jsontext.AllowDuplicateNames(true)

// ParseFile reads model_prices_and_context_window.json. Others keep that list, so
// a model whose rates cannot be read does not spoil the rest: it is unpriced, and among the problems.
func ParseFile(text []byte) (_ File, problems []error, _ error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, nil, err
	}
	var entries map[string]jsontext.Value
	if err := json.Unmarshal(text, &entries, lastNameCounts); err != nil {
		return nil, nil, fmt.Errorf("it must be a JSON object of models, as LiteLLM publishes it: %w", err)
	}
	// This entry documents the format, with every price at 0.
	delete(entries, "sample_spec")
	file, providers := File{}, map[string]string{}
	for _, model := range slices.Sorted(maps.Keys(entries)) {
		var e entry
		if json.Unmarshal(entries[model], &e, lastNameCounts) != nil {
			continue
		}
		if price, err := e.price(); err != nil {
			problems = append(problems, fmt.Errorf("%q is unpriced: %w", model, err))
		} else if price != nil {
			file[model], providers[model] = price, e.provider()
		}
	}
	if len(file) == 0 && len(problems) > 0 {
		return nil, nil, fmt.Errorf("no model in it has a price: %w", problems[0])
	} else if len(file) == 0 {
		return nil, nil, errors.New("no model in it has input_cost_per_token and output_cost_per_token")
	}
	for name, price := range otherNames(file, providers) {
		if _, isListed := entries[name]; !isListed && price != nil {
			file[name] = price
		}
	}
	return file, problems, nil
}

// otherNames adds a provider to each name that lacks one, and takes it off the others.
// A name without its provider has no price where providers differ, and is never taken to be free.
func otherNames(file File, providers map[string]string) File {
	names := File{}
	for model, price := range file {
		if _, bare, hasProvider := strings.Cut(model, "/"); hasProvider {
			if other, isShared := names[bare]; price.isFree() || (isShared && !other.equals(price)) {
				price = nil
			}
			names[bare] = price
		}
	}
	for model, price := range file {
		if !strings.Contains(model, "/") && providers[model] != "" {
			names[providers[model]+"/"+model] = price
		}
	}
	return names
}

// provider is as it stands before a model's name. The file also names families within two providers.
func (e entry) provider() (provider string) {
	_ = json.Unmarshal(e["litellm_provider"], &provider) // Without one, the model has only its own name.
	if strings.HasPrefix(provider, "vertex_ai-") {
		return "vertex_ai"
	}
	return strings.TrimSuffix(provider, "_converse")
}

// price returns nil for a model that is not billed by the token.
func (e entry) price() (Price, error) {
	given, err := e.tiers()
	if err != nil || given[0][Input] == nil || given[0][Output] == nil {
		return nil, err
	}
	price, err := newPrice(given)
	if err != nil || (price.isFree() && e.hasAnyCost()) {
		return nil, err
	}
	return price, nil
}

// tiers reads both ways in which the file gives rates by context size: a list of ranges, and endings of the rates' names.
func (e entry) tiers() (_ map[int64]Rates, err error) {
	given := map[int64]Rates{}
	if given[0], err = e.rates(""); err != nil {
		return nil, err
	}
	var ranges []entry
	if list := e["tiered_pricing"]; list != nil && json.Unmarshal(list, &ranges, lastNameCounts) != nil {
		return nil, errors.New("tiered_pricing must be a list of objects")
	}
	for _, tier := range ranges {
		var sizes [2]float64
		if tier[rateNames[Input]] == nil {
			continue
		}
		if json.Unmarshal(tier["range"], &sizes) != nil || sizes[0] < 0 || sizes[0] > 1e12 {
			return nil, errors.New("each of tiered_pricing needs a range of two numbers of tokens")
		}
		if given[int64(sizes[0])], err = tier.rates(""); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if found := tierName.FindStringSubmatch(name); found != nil {
			above, _ := strconv.ParseInt(found[2]+strings.Replace(found[3], "k", "000", 1), 10, 64)
			if given[above], err = e.rates(found[1]); err != nil {
				return nil, err
			}
		}
	}
	return given, nil
}

func (e entry) rates(ending string) (rates Rates, err error) {
	for kind, name := range rateNames {
		if rates[kind], err = e.rate(name + ending); err != nil {
			return rates, err
		}
	}
	hit, err := e.rate("input_cost_per_token_cache_hit" + ending)
	rates[CachedInput] = cmp.Or(rates[CachedInput], hit)
	return rates, err
}

// rate returns nil for one that is not given. It rounds away the noise of floating point, as in 2.9999900000000002e-06.
func (e entry) rate(name string) (*big.Int, error) {
	if e[name] == nil || e[name].Kind() == 'n' {
		return nil, nil
	}
	dollars, err := strconv.ParseFloat(strings.Trim(string(e[name]), `"`), 64)
	if err != nil {
		return nil, fmt.Errorf("%s must be a number", name)
	}
	text := strconv.FormatFloat(dollars, 'f', -1, 64)
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) > rateDigits {
		text = strconv.FormatFloat(dollars, 'f', rateDigits, 64)
	}
	rate, err := parseRate(text, rateDigits)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rate, nil
}

// hasAnyCost tells a model that is billed by the query, the second or the image from one that is free.
func (e entry) hasAnyCost() bool {
	for name, value := range e {
		if dollars, _ := strconv.ParseFloat(string(value), 64); dollars > 0 && strings.Contains(name, "cost") {
			return true
		}
	}
	return false
}
