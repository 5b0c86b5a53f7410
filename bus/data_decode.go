package bus

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// data reads an event's data into d, and notes in s how each part was written.
func (r *reader) data(d *Data, s *sent) (hasTarget bool) {
	s.data = r.object("data", func(name []byte) {
		switch string(name) {
		case "call_id":
			d.CallID = r.name("data.call_id")
		case "run":
			s.run = r.run(&d.Run)
		case "tool":
			s.tool = r.tool(&d.Tool)
		case "model":
			s.model = r.model(&d.Model)
		case "handoff":
			s.handoff, hasTarget = r.handoff(&d.Handoff)
		case "result":
			s.result = r.result(&d.Result)
		case "piece":
			s.piece = r.value("data.piece")
		case "extra":
			d.Extra = r.rawObject("data.extra")
		default:
			r.value("data")
		}
	})
	return hasTarget
}

var runPaths = func() (paths [len(runNames)]string) {
	for i, name := range runNames {
		paths[i] = "data.run." + name
	}
	return paths
}()

func (r *reader) run(run *Run) JSON {
	texts := run.texts()
	raw := r.object("data.run", func(name []byte) {
		if at := slices.Index(runNames[:], string(name)); at >= 0 {
			*texts[at] = r.name(runPaths[at])
		} else if string(name) == "context" {
			run.Context = r.rawObject("data.run.context")
		} else {
			run.unknown = append(run.unknown, member{string(name), r.value("data.run")})
		}
	})
	if len(raw)-len(run.Context) > maxRunBytes {
		r.fail(fmt.Errorf("data.run is %w: the limit, without its context, is 64 KiB", ErrTooLarge))
	}
	if r.err != nil {
		run.unknown = nil
	}
	return raw
}

func (r *reader) tool(tool *Tool) JSON {
	return r.object("data.tool", func(name []byte) {
		switch string(name) {
		case "name":
			tool.Name = r.name("data.tool.name")
		case "args":
			tool.Args = r.value("data.tool.args")
		case "paths":
			tool.Paths = r.strings("data.tool.paths")
		case "annotations":
			r.annotations(&tool.Annotations)
		default:
			r.value("data.tool")
		}
	})
}

func (r *reader) annotations(a *Annotations) {
	r.object("data.tool.annotations", func(name []byte) {
		switch string(name) {
		case "destructive":
			a.Destructive = r.bool("data.tool.annotations.destructive")
		case "read_only":
			a.ReadOnly = r.bool("data.tool.annotations.read_only")
		case "kind":
			a.Kind = r.name("data.tool.annotations.kind")
		default:
			r.value("data.tool.annotations")
		}
	})
}

func (r *reader) model(model *Model) JSON {
	return r.object("data.model", func(name []byte) {
		switch string(name) {
		case "name":
			model.Name = r.name("data.model.name")
		case "prompt":
			model.Prompt = r.value("data.model.prompt")
		case "iteration":
			model.Iteration = r.count("data.model.iteration")
		case "context_tokens":
			model.ContextTokens = r.count("data.model.context_tokens")
		case "max_output_tokens":
			model.MaxOutputTokens = r.count("data.model.max_output_tokens")
		case "run_usage":
			if usage := r.usage("data.model.run_usage"); usage != nil {
				model.RunUsage = *usage
			}
		default:
			r.value("data.model")
		}
	})
}

// usage returns nil for an object with none of the counts, such as a provider's
// own usage object, so that it is not taken for a call that cost nothing.
func (r *reader) usage(path string) *Usage {
	var usage Usage
	var reported *Usage
	r.object(path, func(name []byte) {
		var count *int64
		switch string(name) {
		case "input_tokens":
			count = &usage.InputTokens
		case "output_tokens":
			count = &usage.OutputTokens
		case "cached_input_tokens":
			count = &usage.CachedInputTokens
		case "cache_write_tokens":
			count = &usage.CacheWriteTokens
		case "cache_write_1h_tokens":
			count = &usage.CacheWrite1hTokens
		case "partial":
			usage.Partial = r.bool(path + ".partial")
			return
		}
		if count == nil || r.decoder.PeekKind() == 'n' {
			r.value(path)
			return
		}
		*count, reported = r.count(path+"."+string(name)), &usage
	})
	return reported
}

func (r *reader) handoff(handoff *Handoff) (raw JSON, hasTarget bool) {
	raw = r.object("data.handoff", func(name []byte) {
		switch string(name) {
		case "target":
			hasTarget = r.decoder.PeekKind() == '"'
			handoff.Target = r.name("data.handoff.target")
		case "reason":
			handoff.Reason = r.string("data.handoff.reason")
		case "context":
			handoff.Context = r.value("data.handoff.context")
		case "from":
			handoff.From = r.name("data.handoff.from")
		default:
			r.value("data.handoff")
		}
	})
	return raw, hasTarget
}

func (r *reader) result(result *Result) JSON {
	return r.object("data.result", func(name []byte) {
		switch string(name) {
		case "output":
			result.Output = r.value("data.result.output")
		case "error":
			result.Error = r.string("data.result.error")
		case "duration_ms":
			result.DurationMS = r.number("data.result.duration_ms")
		case "usage":
			result.Usage = r.usage("data.result.usage")
		case "handled_by":
			result.HandledBy = r.name("data.result.handled_by")
		default:
			r.value("data.result")
		}
	})
}

// finishData checks the members that the point requires, and keeps the data as sent.
// A blank handoff target passes: a hook may fill it in, and the chain checks it last.
func (e *Event) finishData(hasTarget bool) error {
	switch {
	case e.sent.data == nil:
		return errors.New("data is missing")
	case e.Point.IsTool() && strings.TrimSpace(e.Tool.Name) == "":
		return errors.New("data.tool.name is missing")
	case e.Point.IsModel() && strings.TrimSpace(e.Model.Name) == "":
		return errors.New("data.model.name is missing")
	case e.Point == BeforeHandoff && !hasTarget:
		return errors.New("data.handoff.target is missing")
	case e.Point.IsAfter() && e.sent.result == nil && e.Piece == nil:
		return errors.New("data.result is missing")
	}
	if e.Point == BeforeHandoff && e.Handoff.From == "" {
		e.Handoff.From = e.Agent
	}
	e.sent.was = e.Data
	return nil
}

// ParseRun reads a run from its JSON.
func ParseRun(text []byte) (Run, error) {
	var run Run
	err := readData(text, 1, func(r *reader) { r.run(&run) })
	return run, err
}
