package bus

import (
	"bytes"
	"fmt"
	"slices"
)

var (
	nothingSent = new(sent)
	emptyObject = JSON("{}")
)

func (e *Event) origin() *sent {
	if e.sent == nil {
		return nothingSent
	}
	return e.sent
}

// EncodeData returns the event's data as JSON. For a decoded event, all that
// was not changed since is exactly as it arrived.
func (e *Event) EncodeData() (JSON, error) {
	s := e.origin()
	// A value that is not one JSON value could close its object and add members of its own.
	was := s.was.userValues()
	for i, value := range e.userValues() {
		if len(*value) > 0 && !bytes.Equal(*value, *was[i]) {
			if err := CheckJSON(*value); err != nil {
				return nil, fmt.Errorf("%s: %w", userValueNames[i], err)
			}
		}
	}
	p := make(patch, 0, 4)
	p.string("call_id", e.CallID, s.was.CallID)
	p.raw("run", e.runJSON(), s.run)
	p.raw("tool", e.toolJSON(), s.tool)
	p.raw("model", e.modelJSON(), s.model)
	p.raw("handoff", e.handoffJSON(), s.handoff)
	p.raw("result", e.resultJSON(), s.result)
	if e.Piece != nil {
		p.raw("piece", e.Piece.json(), s.piece)
	}
	p.raw("extra", e.Extra, s.was.Extra)
	if data := p.apply(s.data); data != nil {
		return data, nil
	}
	return emptyObject, nil
}

func (e *Event) runJSON() JSON {
	s := e.origin()
	p := make(patch, 0, 4)
	now, was := e.Run.texts(), s.was.Run.texts()
	for i, name := range runNames {
		p.string(name, *now[i], *was[i])
	}
	p.raw("context", e.Run.Context, s.was.Run.Context)
	if s.run == nil {
		p = append(p, e.Run.unknown...)
	}
	return p.apply(s.run)
}

func (e *Event) toolJSON() JSON {
	s := e.origin()
	now, was := &e.Tool, &s.was.Tool
	p := make(patch, 0, 4)
	p.string("name", now.Name, was.Name)
	p.raw("args", now.Args, was.Args)
	if !slices.Equal(now.Paths, was.Paths) {
		p = append(p, member{"paths", stringsJSON(now.Paths)})
	}
	if now.Annotations != was.Annotations {
		p = append(p, member{"annotations", now.Annotations.json()})
	}
	return p.applyAround(s.tool, "args", was.Args)
}

func (e *Event) modelJSON() JSON {
	s := e.origin()
	now, was := &e.Model, &s.was.Model
	p := make(patch, 0, 4)
	p.string("name", now.Name, was.Name)
	p.raw("prompt", now.Prompt, was.Prompt)
	p.number("iteration", float64(now.Iteration), float64(was.Iteration))
	p.number("context_tokens", float64(now.ContextTokens), float64(was.ContextTokens))
	p.number("max_output_tokens", float64(now.MaxOutputTokens), float64(was.MaxOutputTokens))
	if now.RunUsage != was.RunUsage {
		p = append(p, member{"run_usage", now.RunUsage.json()})
	}
	return p.applyAround(s.model, "prompt", was.Prompt)
}

func (e *Event) handoffJSON() JSON {
	s := e.origin()
	now, was := &e.Handoff, &s.was.Handoff
	p := make(patch, 0, 4)
	if now.Target != was.Target || (e.Point == BeforeHandoff && s.handoff == nil) {
		p = append(p, member{"target", String(now.Target)})
	}
	p.string("reason", now.Reason, was.Reason)
	p.raw("context", now.Context, was.Context)
	p.string("from", now.From, was.From)
	return p.apply(s.handoff)
}

func (e *Event) resultJSON() JSON {
	s := e.origin()
	now, was := &e.Result, &s.was.Result
	p := make(patch, 0, 4)
	p.raw("output", now.Output, was.Output)
	if now.Error == "" && was.Error != "" {
		p = append(p, member{name: "error"})
	} else {
		p.string("error", now.Error, was.Error)
	}
	p.number("duration_ms", now.DurationMS, was.DurationMS)
	p.raw("usage", now.Usage.json(), was.Usage.json())
	p.string("handled_by", now.HandledBy, was.HandledBy)
	result := p.applyAround(s.result, "output", was.Output)
	if result == nil && e.Point.IsAfter() && e.Piece == nil {
		return emptyObject
	}
	return result
}

func (a Annotations) json() JSON {
	if a == (Annotations{}) {
		return nil
	}
	w := writer{make([]byte, 0, 64)}
	w.begin()
	w.flag("destructive", a.Destructive)
	w.flag("read_only", a.ReadOnly)
	w.string("kind", a.Kind)
	w.end()
	return w.buf
}

func (u *Usage) json() JSON {
	if u == nil {
		return nil
	}
	w := writer{make([]byte, 0, 64)}
	w.begin()
	w.int("input_tokens", u.InputTokens)
	w.int("output_tokens", u.OutputTokens)
	w.count("cached_input_tokens", u.CachedInputTokens)
	w.count("cache_write_tokens", u.CacheWriteTokens)
	w.count("cache_write_1h_tokens", u.CacheWrite1hTokens)
	w.flag("partial", u.Partial)
	w.end()
	return w.buf
}

func stringsJSON(list []string) JSON {
	if len(list) == 0 {
		return nil
	}
	buf := []byte{'['}
	for _, item := range list {
		buf = append(appendQuoted(buf, item), ',')
	}
	buf[len(buf)-1] = ']'
	return buf
}
