package mcpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	maxTasks     = 4096
	maxTaskBytes = 64 << 20

	unknownTask = "the task's result is withheld, as this proxy does not know which call began it"
)

// task is a call whose result comes later: by tasks/result in 2025-11-25, and
// within tasks/get and notifications/tasks in the extension of 2026-07-28.
type task struct {
	listed definition
	call   bus.Data
	// state and result are set for a task that the proxy made up, to carry a result of its own.
	state, result bus.JSON
}

func (t *task) size() int { return len(t.call.Tool.Args) + len(t.call.Extra) + len(t.result) }

// tasks remembers the latest tasks.
type tasks struct {
	mu    sync.Mutex
	byID  map[string]*task
	order []string
	bytes int
}

func (t *tasks) add(id string, added *task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[string]*task{}
	}
	if earlier := t.byID[id]; earlier != nil {
		t.bytes -= earlier.size()
	} else {
		t.order = append(t.order, id)
	}
	t.byID[id] = added
	t.bytes += added.size()
	for len(t.order) > maxTasks || t.bytes > maxTaskBytes {
		t.bytes -= t.byID[t.order[0]].size()
		delete(t.byID, t.order[0])
		t.order = t.order[1:]
	}
}

func (t *tasks) find(id string) *task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

func taskIDOf(result object) string {
	return cmp.Or(result.Object("task").Text("taskId"), result.Text("taskId"))
}

// finishedTask returns the handle of a made-up task that has already ended with result.
func (s *session) finishedTask(result object) object {
	id, now := "hookrail-"+rand.Text(), bus.String(time.Now().UTC().Format(time.RFC3339))
	state := object{}.With("taskId", bus.String(id)).With("status", bus.String("completed")).
		With("createdAt", now).With("lastUpdatedAt", now).With("ttl", bus.JSON("null")).JSON()
	s.tasks.add(id, &task{state: state, result: withRelatedTask(result, id)})
	return object{}.With("task", state)
}

func withRelatedTask(result object, id string) bus.JSON {
	related := object{}.With("taskId", bus.String(id)).JSON()
	return result.With("_meta", result.Object("_meta").With("io.modelcontextprotocol/related-task", related).JSON()).JSON()
}

func (s *session) askAfterTask(ctx context.Context, r *heldRequest) outcome {
	if err := checkSpelling(r.params, "taskId"); err != nil {
		return failed(codeInvalidParams, err.Error())
	}
	id := r.params.Text("taskId")
	known, wantsResult := s.tasks.find(id), fold(r.message.Text("method")) == methodTaskResult
	switch {
	case known == nil && wantsResult:
		return failed(codeInvalidParams, unknownTask)
	case known != nil && known.state != nil && wantsResult:
		return outcome{result: known.result}
	case known != nil && known.state != nil:
		return outcome{result: known.state}
	}
	answer := s.ask(ctx, r.message, nil)
	if wantsResult {
		return s.checkTaskOutcome(ctx, known, answer)
	}
	if answer.result != nil {
		answer.result = s.checkTaskState(ctx, answer.result)
	}
	return answer
}

// checkTaskState returns a task's state with the outcome in it, if it has one, as the hooks leave it.
func (s *session) checkTaskState(ctx context.Context, text bus.JSON) bus.JSON {
	state := rawjson.ObjectOf(text)
	answer := outcomeOf(state)
	if answer.result == nil && answer.failure == nil {
		return text
	}
	if known := s.tasks.find(state.Text("taskId")); known != nil {
		answer = s.checkTaskOutcome(ctx, known, answer)
	} else {
		answer = failed(codeInternal, unknownTask)
	}
	status := "completed"
	if answer.failure != nil {
		status = "failed"
	}
	// The status message of a task that failed tends to repeat its error, unmasked.
	return answer.in(state).With("status", bus.String(status)).With("statusMessage", nil).JSON()
}

// checkTaskOutcome sends an after event under the call that began the task.
func (s *session) checkTaskOutcome(ctx context.Context, known *task, answer outcome) outcome {
	event := &bus.Event{Point: bus.AfterTool, Data: known.call}
	output, err := answer.forHooks()
	if event.Result.Output = output; err != nil {
		event.Result.Error = err.Error()
	}
	decision := s.Client.Decide(context.WithoutCancel(ctx), event)
	switch {
	case decision.Verdict == bus.Continue && event.Apply(decision.Changes) == nil:
		return answer.asChangedFor(known.listed, event.Result.Output, event.Result.Error)
	case decision.Verdict == bus.Handled && decision.Result != nil:
		return outcome{result: known.listed.resultOf(decision.Result.Output, nil).JSON()}
	}
	return outcome{result: errorResult(cmp.Or(decision.Reason, "Hookrail withheld the result.")).JSON()}
}
