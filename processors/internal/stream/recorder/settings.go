package recorder

import "github.com/hookrail/hookrail/processors"

// Settings is the audit section of a configuration.
type Settings struct {
	Mode     string            `yaml:"mode" enum:"async,strict" doc:"strict answers only once the stream has acknowledged the record. Default: async."`
	Fields   map[string]string `yaml:"fields" doc:"Values to keep in each record: a name and a CEL expression, such as tool.args.amount."`
	Payloads bool              `yaml:"payloads" doc:"Keep each call's prompt, arguments or output, scrubbed of secrets and personal data."`
	Patterns []string          `yaml:"patterns" doc:"Regular expressions to scrub from payloads and errors as well. Those of redact hooks are included."`
	Backlog  int               `yaml:"backlog" doc:"How many unacknowledged records a worker holds. Default: 20000."`
	OnFull   string            `yaml:"on_full" enum:"deny,drop" doc:"With a full backlog, deny calls, or drop their records and count them. Default: deny."`

	Scoped []ScopedPatterns `yaml:"-"`
}

// ScopedPatterns are scrubbed only from the records of the calls that Selector picks, so that one team's do not reach another's.
type ScopedPatterns struct {
	Selector processors.Selector
	Patterns []string
}
