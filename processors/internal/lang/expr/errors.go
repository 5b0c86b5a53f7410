package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

var misspelt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:undefined field|undeclared reference to) '([^']+)'`)
})

// explain adds the nearest known name to the compiler's complaint.
func (s *schema) explain(source string, issue *cel.Error) error {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	found := misspelt().FindStringSubmatch(message)
	if found == nil || strings.Contains(message, "did you mean") {
		return fmt.Errorf("%s, at column %d of the expression%s", message, issue.Location.Column()+1, operatorHint(message))
	}
	known := slices.Concat(s.childrenOf(""), helperNames, []string{"remembered", "times"})
	known = slices.DeleteFunc(known, func(name string) bool { return name == memoryVariable })
	if strings.HasPrefix(message, "undefined field") {
		parent := ""
		for path, m := range s.members {
			if m.get == nil && len(path) > len(parent) && strings.Contains(source, path+"."+found[1]) {
				parent = path
			}
		}
		known = s.childrenOf(parent)
	}
	return fmt.Errorf("%s; %s", message, suggest.Nearest(found[1], known))
}

// operatorHint is for those who write SQL's or Python's operators.
func operatorHint(message string) string {
	for _, known := range [...][2]string{
		{"error at: '=", "; compare with =="},
		{"input 'and'", "; write && for and"},
		{"input 'or'", "; write || for or"},
	} {
		if strings.Contains(strings.ToLower(message), known[0]) {
			return known[1]
		}
	}
	return ""
}

// ownError is an error of a helper, which is known not to quote its input.
type ownError struct{ error }

func failed(err error) ref.Val { return types.WrapErr(ownError{err}) }

// withoutContent rewords an evaluation error, as CEL's own may quote a value of the event.
func (p *Program) withoutContent(err error) error {
	if own, ok := errors.AsType[ownError](err); ok {
		return processors.Failf("%w", own.error)
	}
	text := err.Error()
	if key, ok := strings.CutPrefix(text, "no such key: "); ok {
		if strings.Contains(p.source, key) {
			return processors.Failf("its expression reads the key %q, which is missing; has() tests for a key", key)
		}
		return processors.Failf("its expression reads a key that is missing")
	}
	for _, known := range [...][2]string{
		{"no such overload", "met a value of another type than it expects"},
		{"cost limit", "passed the limit on its work"},
		{"index out of", "reads past the end of a list"},
		{"by zero", "divides by zero"},
		{"overflow", "overflows a number"},
		{"conversion", "cannot convert a value"},
	} {
		if strings.Contains(text, known[0]) {
			return processors.Failf("its expression %s", known[1])
		}
	}
	return processors.Failf("its expression cannot be evaluated on this event")
}
