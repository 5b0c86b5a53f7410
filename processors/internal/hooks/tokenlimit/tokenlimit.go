// Package tokenlimit is the hook that denies a model call whose prompt is too long.
package tokenlimit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/tokens"
)

// Config is the hook's settings.
type Config struct {
	Limit     int64  `yaml:"limit" doc:"The most tokens that a prompt may have. With no prompt, context_tokens counts."`
	Estimator string `yaml:"estimator" enum:"chars,o200k_base,cl100k_base,p50k_base,r50k_base" doc:"A token per four characters, or a tiktoken encoding. Default: chars."`
}

// Encoding one unbroken word takes time in the square of its length, so text is counted in pieces.
const pieceBytes = 2048

type hook struct {
	limit int64
	codec tokenizer.Codec
}

// New returns the hook.
func New(config Config) (processors.Hook, error) {
	if config.Limit <= 0 {
		return nil, errors.New("limit must be above 0")
	}
	h := &hook{limit: config.Limit}
	if config.Estimator != "" && config.Estimator != "chars" {
		var err error
		if h.codec, err = tokenizer.Get(tokenizer.Encoding(config.Estimator)); err != nil {
			return nil, fmt.Errorf("estimator: %w", err)
		}
	}
	return processors.Func(h.run, bus.BeforeModel), nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	count, bound := event.Model.ContextTokens, "about"
	switch prompt := event.Model.Prompt; {
	case len(prompt) == 0 || string(prompt) == "null":
	case h.codec == nil:
		count = tokens.Estimate(prompt)
	default:
		var err error
		if count, err = h.encodeUpToLimit(ctx, prompt); err != nil {
			return processors.Outcome{}, err
		}
		bound = "at least"
	}
	if count <= h.limit {
		return processors.Outcome{}, nil
	}
	return processors.Outcome{
		Verdict: bus.Deny, Code: bus.CodeTokenLimit,
		Reason: fmt.Sprintf("The prompt has %s %d tokens, and the limit is %d. Shorten it.", bound, count, h.limit),
	}, nil
}

func (h *hook) encodeUpToLimit(ctx context.Context, prompt bus.JSON) (total int64, _ error) {
	for text := range tokens.Texts(prompt) {
		for text != "" && total <= h.limit {
			end := pieceEnd(text)
			count, err := h.codec.Count(text[:end])
			if err = errors.Join(err, ctx.Err()); err != nil {
				return 0, err
			}
			total, text = total+int64(count), text[end:]
		}
	}
	return total, nil
}

// pieceEnd cuts before a space where it can, as that is where the encodings cut too.
func pieceEnd(text string) int {
	if len(text) <= pieceBytes {
		return len(text)
	}
	if space := strings.LastIndexByte(text[:pieceBytes], ' '); space > 0 {
		return space
	}
	end := pieceBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
