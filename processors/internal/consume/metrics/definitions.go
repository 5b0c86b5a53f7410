package metrics

// metric is a place in the list of definitions.
type metric int

const (
	decisions metric = iota
	decisionDuration
	superseded
	hookRuns
	hookDuration
	toolCalls
	toolDuration
	modelCalls
	modelDuration
	tokens
	cacheTokens
	cost
	unpriced
	unrecorded
	uncleanEnds
	actions
	skipped
	metricCount
)

type definition struct {
	name, help string
	labels     []string
	// extended says that Config.Labels follow the labels.
	extended bool
	// perUnit is for a counter that is kept in whole parts of its unit, so that adding to it loses nothing.
	perUnit float64
	// bounds makes it a histogram. Saved totals are kept by bucket, so a change needs a new format.
	bounds []float64
}

// isChosenByWorker tells the labels with few values, which no sender can add to. They never fold.
func isChosenByWorker(label string) bool {
	switch label {
	case "point", "verdict", "code", "hook", "enforced", "outcome", "effect", "kind", "cause", "action":
		return true
	}
	return false
}

func definitions() [metricCount]definition {
	quick := []float64{.00001, .000025, .00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, .25, 1, 5}
	slow := []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
	return [...]definition{
		decisions: {
			name: "hookrail_decisions_total", help: "Decisions, one for each attempt at a call.",
			labels: []string{"tenant", "agent", "point", "verdict", "code", "hook", "enforced"}, extended: true,
		},
		decisionDuration: {
			name: "hookrail_decision_duration_seconds", help: "Time that a worker took to decide.",
			labels: []string{"point"}, bounds: quick,
		},
		superseded: {
			name: "hookrail_decisions_superseded_total", help: "Decisions that were never sent, because the stream did not acknowledge their record in time.",
			labels: []string{"tenant", "agent", "point"},
		},
		hookRuns: {
			name: "hookrail_hook_runs_total", help: "Runs of a hook, by how they ended and whether that was applied, shadow or ignored.",
			labels: []string{"hook", "point", "outcome", "effect"},
		},
		hookDuration: {
			name: "hookrail_hook_duration_seconds", help: "Time that a hook took.",
			labels: []string{"hook", "point"}, bounds: quick,
		},
		toolCalls: {
			name: "hookrail_tool_calls_total", help: "Finished tool calls: ok, error, or handled by a hook.",
			labels: []string{"tenant", "agent", "tool", "outcome"}, extended: true,
		},
		toolDuration: {
			name: "hookrail_tool_duration_seconds", help: "Time that a tool took, as its agent reported it.",
			labels: []string{"tenant", "tool"}, bounds: slow,
		},
		modelCalls: {
			name: "hookrail_model_calls_total", help: "Finished model calls: ok, error, or handled by a hook.",
			labels: []string{"tenant", "agent", "model", "outcome"}, extended: true,
		},
		modelDuration: {
			name: "hookrail_model_duration_seconds", help: "Time that a model took, as its agent reported it.",
			labels: []string{"tenant", "model"}, bounds: slow,
		},
		tokens: {
			name: "hookrail_tokens_total", help: "Input and output tokens of model calls.",
			labels: []string{"tenant", "agent", "model", "kind"}, extended: true,
		},
		cacheTokens: {
			name: "hookrail_cache_tokens_total", help: "The part of the input tokens that was read from or written to a prompt cache.",
			labels: []string{"tenant", "agent", "model", "kind"}, extended: true,
		},
		cost: {
			name: "hookrail_cost_usd_total", help: "Dollars that model calls have cost.",
			labels: []string{"tenant", "agent", "model"}, extended: true, perUnit: 1e9,
		},
		unpriced: {
			name: "hookrail_unpriced_calls_total", help: "Model calls that reported usage, and whose model has no price.",
			labels: []string{"tenant", "agent", "model"}, extended: true,
		},
		unrecorded: {
			name: "hookrail_unrecorded_calls_total", help: "Calls that have no record of their own.",
			labels: []string{"tenant", "cause"},
		},
		uncleanEnds: {
			name: "hookrail_unclean_ends_total", help: "Runs of serve that ended uncleanly, and so may have lost their last records.",
		},
		actions: {
			name: "hookrail_operator_actions_total", help: "Actions of operators, such as approvals and stops.",
			labels: []string{"tenant", "action"},
		},
		skipped: {
			name: "hookrail_metrics_skipped_total", help: "Messages stored twice, unreadable messages, and results of retried after events.",
			labels: []string{"cause"},
		},
	}
}
