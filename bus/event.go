package bus

import (
	"bytes"
	"slices"
	"time"
)

// Event is what an agent publishes before or after a call.
type Event struct {
	// Tenant, Agent and Point come from the subject, which the server can
	// enforce. All else is the sender's claim.
	Tenant string
	Agent  string
	Point  Point

	// ID and Source, with Tenant and Agent, are the event's identity. A retry keeps them.
	ID     string
	Source string
	// AttemptID names one try at the call. A transport's resend and the polls of one wait keep
	// it; a caller that would make the call again, as after a crash, sends a new one.
	AttemptID string

	// Expires is when the caller stops waiting. Past it no hook runs. Zero means never.
	Expires time.Time
	// Traceparent and Tracestate are W3C trace context.
	Traceparent string
	Tracestate  string
	// Observe says that the caller will not act on the decision.
	Observe bool
	// Explain asks for Decision.Explain.
	Explain bool
	// AcceptChunks says that the caller can fetch a decision larger than one message.
	AcceptChunks bool
	// ResumeByContent is for a caller that cannot send the same ID again. The event's approval is
	// then found by its content and run, and once it has been used the next such event asks anew.
	ResumeByContent bool
	// EditID is set inside a worker, and never sent, while the chain runs on arguments that a person has
	// edited. A hook that remembers its answers by the event's identity must keep those to an edit apart.
	EditID string

	Data

	sent *sent
}

// Data is the body of an event.
type Data struct {
	// CallID pairs a call's before and after events.
	CallID  string  `json:"call_id,omitzero"`
	Run     Run     `json:"run,omitzero"`
	Tool    Tool    `json:"tool,omitzero"`
	Model   Model   `json:"model,omitzero"`
	Handoff Handoff `json:"handoff,omitzero"`
	Result  Result  `json:"result,omitzero"`
	// Piece makes an event at AfterModel a piece of a streamed reply, which has no Result and leaves no record.
	Piece *Piece `json:"piece,omitzero"`
	// Extra is an object that passes from hook to hook and back to the caller.
	Extra JSON `json:"extra,omitzero"`
}

// Run says on whose behalf a call is made. Hooks cannot change it.
type Run struct {
	ID        string `json:"id,omitzero"`
	Session   string `json:"session,omitzero"`
	Thread    string `json:"thread,omitzero"`
	Stream    string `json:"stream,omitzero"`
	Namespace string `json:"namespace,omitzero"`
	Project   string `json:"project,omitzero"`
	Role      string `json:"role,omitzero"`
	Phase     string `json:"phase,omitzero"`
	User      string `json:"user,omitzero"`
	Cwd       string `json:"cwd,omitzero"`
	// Context is any object, such as an org id or a login token. It is never recorded.
	Context JSON `json:"context,omitzero"`

	unknown []member
}

var runNames = [...]string{"id", "session", "thread", "stream", "namespace", "project", "role", "phase", "user", "cwd"}

// texts lists the text members in the order of runNames.
func (r *Run) texts() [len(runNames)]*string {
	return [...]*string{&r.ID, &r.Session, &r.Thread, &r.Stream, &r.Namespace, &r.Project, &r.Role, &r.Phase, &r.User, &r.Cwd}
}

// Tool is a tool call.
type Tool struct {
	Name string `json:"name,omitzero"`
	Args JSON   `json:"args,omitzero"`
	// Paths are the files that the call names.
	Paths       []string    `json:"paths,omitzero"`
	Annotations Annotations `json:"annotations,omitzero"`
}

// Annotations describe what a tool does.
type Annotations struct {
	Destructive bool `json:"destructive,omitzero"`
	ReadOnly    bool `json:"read_only,omitzero"`
	// Kind is "shell", "read", "write", "fetch", "agent" or empty.
	Kind string `json:"kind,omitzero"`
}

// Model is a model call.
type Model struct {
	Name string `json:"name,omitzero"`
	// Prompt may be left out by a caller that only wants limits and budgets.
	Prompt          JSON  `json:"prompt,omitzero"`
	Iteration       int64 `json:"iteration,omitzero"`
	ContextTokens   int64 `json:"context_tokens,omitzero"`
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// RunUsage is what the run has used so far.
	RunUsage Usage `json:"run_usage,omitzero"`
}

// Usage counts tokens. CachedInputTokens and CacheWriteTokens are parts of InputTokens.
type Usage struct {
	InputTokens       int64 `json:"input_tokens,omitzero"`
	OutputTokens      int64 `json:"output_tokens,omitzero"`
	CachedInputTokens int64 `json:"cached_input_tokens,omitzero"`
	CacheWriteTokens  int64 `json:"cache_write_tokens,omitzero"`
	// CacheWrite1hTokens is the part of CacheWriteTokens that is cached for an hour, at a higher price.
	CacheWrite1hTokens int64 `json:"cache_write_1h_tokens,omitzero"`
	// Partial says that the call was cut off before its usage was reported, so it may have used
	// more than these counts. A budget then charges at least what it reserved.
	Partial bool `json:"partial,omitzero"`
}

// Handoff passes control to another agent.
type Handoff struct {
	Target  string `json:"target,omitzero"`
	Reason  string `json:"reason,omitzero"`
	Context JSON   `json:"context,omitzero"`
	// From defaults to the event's agent.
	From string `json:"from,omitzero"`
}

// Result is how a call ended.
type Result struct {
	Output     JSON    `json:"output,omitzero"`
	Error      string  `json:"error,omitzero"`
	DurationMS float64 `json:"duration_ms,omitzero"`
	// Usage is nil when the call reported none, which is not the same as zero tokens.
	Usage *Usage `json:"usage,omitzero"`
	// HandledBy names the hook that stood in for the call.
	HandledBy string `json:"handled_by,omitzero"`
}

// sent is a decoded event as it arrived. Encoding starts from these bytes and
// rewrites only what differs, which keeps unknown members and their order.
type sent struct {
	was                                     Data
	data, run, tool, model, handoff, result JSON
	attributes                              []member
	// piece is read only in an event of that type. In any other it is a member like any unknown one.
	piece JSON
}

// Name returns the name of the tool, the model or the handoff's target.
func (e *Event) Name() string {
	switch {
	case e.Point.IsTool():
		return e.Tool.Name
	case e.Point.IsModel():
		return e.Model.Name
	}
	return e.Handoff.Target
}

// AsSent returns a decoded event with the data that it arrived with, whatever
// hooks have changed since. The result must not be written to.
func (e *Event) AsSent() *Event {
	original := *e
	if e.sent != nil {
		original.Data = e.sent.was
	}
	return &original
}

// Clone returns a copy that can be written to without touching e.
func (e *Event) Clone() *Event {
	c := *e
	for _, value := range c.userValues() {
		*value = bytes.Clone(*value)
	}
	c.Tool.Paths = slices.Clone(c.Tool.Paths)
	if c.Result.Usage != nil {
		c.Result.Usage = new(*c.Result.Usage)
	}
	if c.Piece != nil {
		c.Piece = new(*c.Piece)
	}
	return &c
}

var userValueNames = [...]string{"run.context", "tool.args", "model.prompt", "handoff.context", "result.output", "extra"}

// userValues lists the members that hold users' own JSON, in the order of userValueNames.
func (d *Data) userValues() [len(userValueNames)]*JSON {
	return [...]*JSON{&d.Run.Context, &d.Tool.Args, &d.Model.Prompt, &d.Handoff.Context, &d.Result.Output, &d.Extra}
}
