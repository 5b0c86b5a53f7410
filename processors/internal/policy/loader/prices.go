package loader

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

func (l *loading) loadPrices(f *file) (err error) {
	var listed prices.File
	if f.PricesFile != "" {
		if listed, err = l.readPrices(l.besideMain(f.PricesFile)); err != nil {
			return l.main.Errorf(strictyaml.Lookup(l.main.Root, "prices_file"), "prices_file: %w", err)
		}
	}
	if l.config.Prices, err = prices.NewList(f.Prices, listed); err != nil {
		return l.main.Errorf(strictyaml.Lookup(l.main.Root, "prices"), "%w", err)
	}
	return nil
}

func (l *loading) readPrices(path string) (prices.File, error) {
	text, err := l.read(path)
	if err != nil {
		return nil, err
	}
	listed, problems, err := prices.ParseFile(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, problem := range problems[:min(len(problems), maxErrors)] {
		l.warn(l.main, strictyaml.Lookup(l.main.Root, "prices_file"), "prices_file: %v", problem)
	}
	// Only the prices make the version, as the file says much else.
	return listed, json.MarshalWrite(l.version, listed, json.Deterministic(true))
}
