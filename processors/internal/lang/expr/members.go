package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

type leaves map[string]*member

func (l leaves) text(path string, get func(*scope) string) {
	l[path] = &member{kind: cel.StringType, get: func(s *scope) ref.Val { return types.String(get(s)) }}
}

func (l leaves) count(path string, get func(*scope) int64) {
	l[path] = &member{kind: cel.IntType, get: func(s *scope) ref.Val { return types.Int(get(s)) }}
}

func (l leaves) flag(path string, get func(*scope) bool) {
	l[path] = &member{kind: cel.BoolType, get: func(s *scope) ref.Val { return types.Bool(get(s)) }}
}

// json declares users' own JSON, which reads as absent does when it is not there.
func (l leaves) json(path string, absent bus.JSON, get func(*scope) bus.JSON) {
	l[path] = &member{kind: cel.DynType, get: func(s *scope) ref.Val {
		if raw := get(s); len(raw) > 0 {
			return s.parse(raw)
		}
		return parse(absent)
	}}
}

var noObject, noText = bus.JSON(`{}`), bus.JSON(`""`)

func (l leaves) run(run func(*scope) *bus.Run) {
	l.text("run.id", func(s *scope) string { return run(s).ID })
	l.text("run.session", func(s *scope) string { return run(s).Session })
	l.text("run.thread", func(s *scope) string { return run(s).Thread })
	l.text("run.stream", func(s *scope) string { return run(s).Stream })
	l.text("run.namespace", func(s *scope) string { return run(s).Namespace })
	l.text("run.project", func(s *scope) string { return run(s).Project })
	l.text("run.role", func(s *scope) string { return run(s).Role })
	l.text("run.phase", func(s *scope) string { return run(s).Phase })
	l.text("run.user", func(s *scope) string { return run(s).User })
	l.text("run.cwd", func(s *scope) string { return run(s).Cwd })
}

func (l leaves) annotations(path string, get func(*scope) *bus.Annotations) {
	l.flag(path+".destructive", func(s *scope) bool { return get(s).Destructive })
	l.flag(path+".read_only", func(s *scope) bool { return get(s).ReadOnly })
	l.text(path+".kind", func(s *scope) string { return get(s).Kind })
}

func (l leaves) usage(path string, get func(*scope) *bus.Usage) {
	l.count(path+".input_tokens", func(s *scope) int64 { return orZero(get(s)).InputTokens })
	l.count(path+".output_tokens", func(s *scope) int64 { return orZero(get(s)).OutputTokens })
	l.count(path+".cached_input_tokens", func(s *scope) int64 { return orZero(get(s)).CachedInputTokens })
	l.count(path+".cache_write_tokens", func(s *scope) int64 { return orZero(get(s)).CacheWriteTokens })
	l.count(path+".cache_write_1h_tokens", func(s *scope) int64 { return orZero(get(s)).CacheWrite1hTokens })
}

func (l leaves) result(get func(*scope) bus.RecordedResult) {
	l.flag("result.ok", func(s *scope) bool { return get(s).OK })
	l.text("result.error", func(s *scope) string { return get(s).Error })
	l.text("result.handled_by", func(s *scope) string { return get(s).HandledBy })
	l.usage("result.usage", func(s *scope) *bus.Usage { return get(s).Usage })
	l["result.duration_ms"] = &member{kind: cel.DoubleType, get: func(s *scope) ref.Val { return types.Double(get(s).DurationMS) }}
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

var eventSchema = sync.OnceValue(func() *schema {
	l := leaves{}
	l.text("tenant", func(s *scope) string { return s.event.Tenant })
	l.text("agent", func(s *scope) string { return s.event.Agent })
	l.text("point", func(s *scope) string { return string(s.event.Point) })
	l.text("call_id", func(s *scope) string { return s.event.CallID })
	l.run(func(s *scope) *bus.Run { return &s.event.Run })
	l.json("run.context", noObject, func(s *scope) bus.JSON { return s.event.Run.Context })
	l.text("tool.name", func(s *scope) string { return s.event.Tool.Name })
	l.json("tool.args", noObject, func(s *scope) bus.JSON { return s.event.Tool.Args })
	l["tool.paths"] = &member{kind: cel.ListType(cel.StringType), get: func(s *scope) ref.Val {
		return types.NewStringList(types.DefaultTypeAdapter, s.event.Tool.Paths)
	}}
	l.annotations("tool.annotations", func(s *scope) *bus.Annotations { return &s.event.Tool.Annotations })
	l.text("model.name", func(s *scope) string { return s.event.Model.Name })
	l.json("model.prompt", noText, func(s *scope) bus.JSON { return s.event.Model.Prompt })
	l.count("model.iteration", func(s *scope) int64 { return s.event.Model.Iteration })
	l.count("model.context_tokens", func(s *scope) int64 { return s.event.Model.ContextTokens })
	l.count("model.max_output_tokens", func(s *scope) int64 { return s.event.Model.MaxOutputTokens })
	l.usage("model.run_usage", func(s *scope) *bus.Usage { return &s.event.Model.RunUsage })
	l.text("handoff.target", func(s *scope) string { return s.event.Handoff.Target })
	l.text("handoff.reason", func(s *scope) string { return s.event.Handoff.Reason })
	l.text("handoff.from", func(s *scope) string { return s.event.Handoff.From })
	l.json("handoff.context", noObject, func(s *scope) bus.JSON { return s.event.Handoff.Context })
	l.result(func(s *scope) bus.RecordedResult {
		r := &s.event.Result
		return bus.RecordedResult{OK: r.Error == "", Error: r.Error, DurationMS: r.DurationMS, Usage: r.Usage, HandledBy: r.HandledBy}
	})
	l.json("result.output", noText, func(s *scope) bus.JSON { return s.event.Result.Output })
	l.json("extra", noObject, func(s *scope) bus.JSON { return s.event.Extra })
	l[memoryVariable] = &member{kind: cel.DynType, get: func(s *scope) ref.Val { return memoryHolder{scope: s} }}
	return build(l, memoryFunctions()...)
})

var recordSchema = sync.OnceValue(func() *schema {
	l := leaves{}
	l.text("tenant", func(s *scope) string { return s.record.Tenant })
	l.text("agent", func(s *scope) string { return s.record.Agent })
	l.text("point", func(s *scope) string { return string(s.record.Point) })
	l.text("event.id", func(s *scope) string { return s.record.Event.ID })
	l.text("event.source", func(s *scope) string { return s.record.Event.Source })
	l.text("call_id", func(s *scope) string { return s.record.CallID })
	l.run(func(s *scope) *bus.Run { return &s.record.Run })
	l.text("name", func(s *scope) string { return s.record.Name })
	l.text("rerouted_from", func(s *scope) string { return s.record.ReroutedFrom })
	l.annotations("annotations", func(s *scope) *bus.Annotations { return &s.record.Annotations })
	l.count("iteration", func(s *scope) int64 { return s.record.Iteration })
	l.count("context_tokens", func(s *scope) int64 { return s.record.ContextTokens })
	l.count("max_output_tokens", func(s *scope) int64 { return s.record.MaxOutputTokens })
	l.text("verdict", func(s *scope) string { return string(s.record.Verdict) })
	l.text("hook", func(s *scope) string { return s.record.Hook })
	l.text("code", func(s *scope) string { return string(s.record.Code) })
	l.text("reason", func(s *scope) string { return s.record.Reason })
	l.text("interrupt.kind", func(s *scope) string { return orZero(s.record.Interrupt).Kind })
	l.text("interrupt.id", func(s *scope) string { return orZero(s.record.Interrupt).ID })
	l.text("interrupt.message", func(s *scope) string { return orZero(s.record.Interrupt).Message })
	l.text("interrupt.url", func(s *scope) string { return orZero(s.record.Interrupt).URL })
	l.flag("replayed", func(s *scope) bool { return s.record.Replayed })
	l.text("edited_by", func(s *scope) string { return s.record.EditedBy })
	l.text("config", func(s *scope) string { return s.record.Config })
	l.flag("enforced", func(s *scope) bool { return s.record.Enforced })
	l.json("hooks", bus.JSON("[]"), func(s *scope) bus.JSON { return hooksJSON(s.record.Hooks) })
	l.count("duration_us", func(s *scope) int64 { return s.record.DurationUS })
	l.result(func(s *scope) bus.RecordedResult {
		if s.record.Result == nil {
			return bus.RecordedResult{OK: true}
		}
		return *s.record.Result
	})
	l.text("worker", func(s *scope) string { return s.record.Worker })
	l.count("seq", func(s *scope) int64 { return s.record.Seq })
	l.json("fields", noObject, func(s *scope) bus.JSON { return marshal(s.record.Fields) })
	l.json("payload", noObject, func(s *scope) bus.JSON { return marshal(orZero(s.record.Payload)) })
	return build(l)
})

// hooksJSON writes the members that a record leaves out when they are zero, so that a condition can read them.
func hooksJSON(runs []bus.HookRun) bus.JSON {
	type whole struct {
		Name            string           `json:"name"`
		Outcome         bus.HookOutcome  `json:"outcome"`
		DurationUS      int64            `json:"duration_us"`
		Shadow          bool             `json:"shadow"`
		Ignored         bool             `json:"ignored"`
		Code            bus.Code         `json:"code"`
		Reason          string           `json:"reason"`
		Changed         []string         `json:"changed"`
		EstimatedTokens int64            `json:"estimated_tokens"`
		Memory          []bus.MemoryRead `json:"memory"`
	}
	list := make([]whole, len(runs))
	for i, run := range runs {
		list[i] = whole(run)
	}
	return marshal(list)
}

// marshal is for parts of a record, which were read from JSON and so can be written.
func marshal[T any](value T) bus.JSON {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return text
}
