// Package log is the hook that writes a line about each event to the worker's log.
package log

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

// Config is the hook's settings. Content is always scrubbed of secrets and personal data.
type Config struct {
	Level         string `yaml:"level" enum:"debug,info,warn,error" doc:"The level of the lines. Default: info."`
	IncludePrompt bool   `yaml:"include_prompt" doc:"Log the prompt, the arguments or the handoff's reason, scrubbed."`
	IncludeResult bool   `yaml:"include_result" doc:"Log the output and the error, scrubbed."`
	MaxChars      int    `yaml:"max_chars" doc:"Where content is cut. Default: 4000."`
}

const defaultMaxChars = 4000

type hook struct {
	Config
	level  slog.Level
	logger *slog.Logger
}

// New returns the hook.
func New(config Config, logger *slog.Logger) (processors.Hook, error) {
	if config.MaxChars < 0 {
		return nil, errors.New("max_chars must be above 0")
	}
	config.MaxChars = cmp.Or(config.MaxChars, defaultMaxChars)
	h := &hook{Config: config, logger: logger}
	if err := h.level.UnmarshalText([]byte(cmp.Or(config.Level, "info"))); err != nil {
		return nil, errors.New("level must be debug, info, warn or error")
	}
	return processors.Func(h.run), nil
}

func (h *hook) run(ctx context.Context, e *bus.Event) (processors.Outcome, error) {
	if !h.logger.Enabled(ctx, h.level) {
		return processors.Outcome{}, nil
	}
	attrs := []slog.Attr{slog.String("tenant", e.Tenant), slog.String("agent", e.Agent), slog.String("name", e.Name())}
	add := func(key, text string) {
		if text != "" {
			attrs = append(attrs, slog.String(key, text))
		}
	}
	add("event", e.ID)
	add("call_id", e.CallID)
	add("run", e.Run.ID)
	if h.IncludePrompt && !e.Point.IsAfter() {
		add("prompt", h.value(e.Model.Prompt))
		add("args", h.value(e.Tool.Args))
		add("reason", h.cut(detect.ScrubText(e.Handoff.Reason)))
	}
	if e.Point.IsAfter() {
		attrs = append(attrs, slog.Bool("ok", e.Result.Error == ""), slog.Float64("duration_ms", e.Result.DurationMS))
		if usage := e.Result.Usage; usage != nil {
			attrs = append(attrs, slog.Int64("input_tokens", usage.InputTokens), slog.Int64("output_tokens", usage.OutputTokens))
		}
		if h.IncludeResult {
			add("output", h.value(e.Result.Output))
			add("error", h.cut(detect.ScrubText(e.Result.Error)))
		}
	}
	h.logger.LogAttrs(ctx, h.level, string(e.Point), attrs...)
	return processors.Outcome{}, nil
}

// value scrubs before it cuts, as half a secret would not be found.
func (h *hook) value(raw bus.JSON) string {
	if len(raw) == 0 {
		return ""
	}
	return h.cut(bus.Text(detect.ScrubJSON(raw)))
}

func (h *hook) cut(text string) string {
	chars := 0
	for at := range text {
		if chars++; chars > h.MaxChars {
			return text[:at] + "…(truncated)"
		}
	}
	return text
}
