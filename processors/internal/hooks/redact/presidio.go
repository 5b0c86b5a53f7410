package redact

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

// entityName is what fits in a placeholder.
var entityName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z]\w{0,31}$`) })

// presidio speaks the API of Presidio's analyzer.
type presidio struct {
	endpoint hooktype.Endpoint
	settings analyzeRequest
}

type analyzeRequest struct {
	Text     string   `json:"text"`
	Language string   `json:"language"`
	Entities []string `json:"entities"`
	MinScore float64  `json:"score_threshold,omitzero"`
}

// analyzeResult counts in code points.
type analyzeResult struct {
	Entity string `json:"entity_type"`
	Start  int    `json:"start"`
	End    int    `json:"end"`
}

func newPresidio(config ServiceConfig) (*presidio, error) {
	endpoint, err := hooktype.ParseEndpoint(strings.TrimSpace(config.URL))
	switch {
	case err != nil:
		return nil, err
	case config.MinScore < 0 || config.MinScore > 1:
		return nil, errors.New("min_score must be from 0 to 1")
	case slices.ContainsFunc(config.Entities, func(name string) bool { return !entityName().MatchString(name) }):
		return nil, errors.New("an entity must be up to 32 letters, digits and underscores, such as PERSON")
	}
	endpoint.URL.Path = strings.TrimSuffix(strings.TrimSuffix(endpoint.URL.Path, "/"), "/analyze") + "/analyze"
	p := &presidio{endpoint, analyzeRequest{Language: cmp.Or(config.Language, "en"), MinScore: config.MinScore}}
	for _, name := range config.Entities {
		// Presidio passes over an entity in small letters, and would find nothing of it.
		p.settings.Entities = append(p.settings.Entities, strings.ToUpper(name))
	}
	if len(config.Entities) == 0 {
		p.settings.Entities = []string{"PERSON", "LOCATION"}
	}
	return p, nil
}

func kindOf(entity string) detect.Kind { return detect.Kind(strings.ToLower(entity)) }

func (p *presidio) kinds() (kinds []detect.Kind) {
	for _, entity := range p.settings.Entities {
		kinds = append(kinds, kindOf(entity))
	}
	return kinds
}

func (p *presidio) analyze(ctx context.Context, text string) ([]detect.Span, error) {
	request := p.settings
	request.Text = string([]rune(text)) // Each invalid byte becomes one code point, as in the offsets below.
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	if _, body, err = p.endpoint.Post(ctx, http.Header{"Content-Type": {"application/json"}}, body); err != nil {
		return nil, err
	}
	var results []analyzeResult
	if json.Unmarshal(body, &results) != nil || results == nil {
		return nil, errors.New("its answer is not a list of findings")
	}
	offsets := make([]int, 0, len(text)+1)
	for offset := range text {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, len(text))
	spans := make([]detect.Span, len(results))
	for i, r := range results {
		if r.Start < 0 || r.End <= r.Start || r.End >= len(offsets) || !entityName().MatchString(r.Entity) {
			return nil, errors.New("a finding lies outside the text, or has no valid entity_type")
		}
		spans[i] = detect.Span{Start: offsets[r.Start], End: offsets[r.End], Kind: kindOf(r.Entity)}
	}
	return spans, nil
}
