package redact

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
)

// ServiceConfig is one entry of `detectors`.
type ServiceConfig struct {
	Type     string   `yaml:"type" enum:"presidio" doc:"The service's API."`
	URL      string   `yaml:"url" doc:"The analyzer's http or https address, with or without /analyze."`
	Language string   `yaml:"language" doc:"The text's language, which the analyzer must have a model for. Default: en."`
	Entities []string `yaml:"entities" doc:"What it is to find. Each is a kind, in small letters. Default: PERSON and LOCATION."`
	MinScore float64  `yaml:"min_score" doc:"The least score, from 0 to 1, that a finding must have. Default: the analyzer's own."`
}

const (
	// A longer text is sent in chunks, since models have limits, and a text that grows then keeps its cached start.
	maxChunkBytes       = 8 << 10
	maxParallelRequests = 8
)

// service is a detector that is asked over HTTP, with what it has answered.
type service struct {
	number   int
	analyzer *presidio
	cache    *detect.Cache[[sha256.Size]byte, detect.Span]
}

func newService(config ServiceConfig, number int) (*service, error) {
	if config.Type == "" {
		return nil, errors.New("type is missing; it must be presidio")
	}
	analyzer, err := newPresidio(config)
	return &service{number, analyzer, detect.NewCache[[sha256.Size]byte, detect.Span]()}, err
}

// find returns the values in each text.
func (s *service) find(ctx context.Context, tenant string, texts []string) ([][]detect.Span, error) {
	found := make([][]detect.Span, len(texts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelRequests)
	for i, text := range texts {
		group.Go(func() error {
			for start := 0; start < len(text); {
				chunk := firstChunk(text[start:])
				spans, err := s.findInChunk(ctx, tenant, chunk)
				if err != nil {
					return processors.Failf("detector %d failed: %w", s.number, err)
				}
				for _, span := range spans {
					found[i] = append(found[i], detect.Span{Start: start + span.Start, End: start + span.End, Kind: span.Kind})
				}
				start += len(chunk)
			}
			return nil
		})
	}
	return found, group.Wait()
}

func (s *service) findInChunk(ctx context.Context, tenant, chunk string) ([]detect.Span, error) {
	if !strings.ContainsFunc(chunk, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return nil, nil
	}
	// With the tenant in the key, the time that an answer takes tells nothing of other tenants' texts.
	key := sha256.Sum256(identity.Framed(nil, tenant, chunk))
	if spans, cached := s.cache.Get(key); cached {
		return spans, nil
	}
	spans, err := s.analyzer.analyze(ctx, chunk)
	if err == nil {
		s.cache.Add(key, spans)
	}
	return spans, err
}

// firstChunk ends a chunk where a name is least likely to be cut: after a line, else a sentence, else a word.
func firstChunk(text string) string {
	if len(text) <= maxChunkBytes {
		return text
	}
	const earliest = maxChunkBytes / 2
	for _, boundary := range [...]string{"\n", ". ", "。", ", ", " "} {
		if i := strings.LastIndex(text[earliest:maxChunkBytes], boundary); i >= 0 {
			return text[:earliest+i+len(boundary)]
		}
	}
	end := maxChunkBytes
	for end > earliest && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
