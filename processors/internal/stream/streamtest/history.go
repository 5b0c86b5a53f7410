package streamtest

import (
	"fmt"
	"time"

	"github.com/hookrail/hookrail/bus"
)

// RunLength is how many records a run of History has.
const RunLength = 20

// History returns the record at a place, from 0, in a made-up history that ends about now and has
// one record a second. Runs follow each other, and have model and tool calls in turn, each with a before
// and an after event. There are 500 users, and the user "old" has only the first five runs.
func History(place, length int) *bus.Record {
	call, run := place/2, place/RunLength
	r := &bus.Record{
		Time: time.Now().Add(time.Duration(place-length) * time.Second), Tenant: fmt.Sprint("tenant-", run%3), Agent: fmt.Sprint("agent-", run%7),
		Point: []bus.Point{bus.BeforeModel, bus.AfterModel, bus.BeforeTool, bus.AfterTool}[place%4],
		Event: bus.EventRef{ID: fmt.Sprintf("event-%016d", place), Source: "/made-up"}, CallID: fmt.Sprint("call-", call),
		Run:  bus.Run{ID: fmt.Sprint("run-", run), User: fmt.Sprint("user-", run%500)},
		Name: fmt.Sprint("tool-", call%23), Verdict: bus.Continue, Config: "0123456789ab", Enforced: true, DurationUS: int64(20 + place%300),
	}
	if run < 5 {
		r.Run.User = "old"
	}
	for i, name := range []string{"redact", "rules", "spend"} {
		r.Hooks = append(r.Hooks, bus.HookRun{Name: name, Outcome: bus.OutcomeContinue, DurationUS: int64((place + i) % 97)})
	}
	if r.Point.IsAfter() {
		r.Result = &bus.RecordedResult{OK: true, DurationMS: float64(place % 900)}
	}
	if r.Point.IsModel() {
		r.Name = fmt.Sprint("model-", run%4)
	}
	if r.Point == bus.AfterModel {
		usage := bus.Usage{InputTokens: int64(place % 9001), OutputTokens: int64(place % 701)}
		r.Result.Usage, r.Result.CostUSD = &usage, new(bus.USD(3000*usage.InputTokens+15000*usage.OutputTokens))
	}
	if r.Point == bus.AfterTool && call%97 == 0 {
		r.Verdict, r.Code, r.Hook, r.Hooks[1].Outcome = bus.Deny, bus.CodePolicy, "rules", bus.OutcomeDeny
	}
	return r
}

// StoreHistory stores the whole of a History.
func (s *Server) StoreHistory(length int) {
	var batch []*bus.Record
	for place := range length {
		if batch = append(batch, History(place, length)); len(batch) == 2000 || place == length-1 {
			s.Store(batch...)
			batch = batch[:0]
		}
	}
}
