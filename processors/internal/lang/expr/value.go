package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/common/types"
)

// Want is the kind of JSON value that an expression must give.
type Want int

// The kinds that can be wanted.
const (
	WantAny Want = iota
	WantText
	WantObject
)

const quoteHint = `if this is meant as text, put it in both kinds of quotes, as in '"text"'`

// To CEL, 2030-01-02 is a subtraction.
var digitsAndDashes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\d+(-\d+)+\s*$`) })

// CompileValue compiles an expression whose value is written into an event.
// YAML takes off one pair of quotes, so text is easily left bare; the errors say so.
func CompileValue(source string, want Want) (*Program, error) {
	p, err := Compile(source)
	switch {
	case err != nil && !strings.ContainsAny(source, `"(`) && !startsWithMember(source):
		return nil, fmt.Errorf("%s: as an expression, %w", quoteHint, err)
	case err != nil:
		return nil, err
	case p.kind == types.TypeKind || digitsAndDashes().MatchString(source):
		return nil, errors.New(quoteHint)
	case p.kind == types.StructKind || p.kind == types.BytesKind:
		return nil, errors.New("JSON cannot hold this value; name one of its members, or, " + quoteHint)
	case p.kind == types.DynKind:
	case want == WantText && p.kind != types.StringKind:
		return nil, errors.New("the expression must give a string; " + quoteHint)
	case want == WantObject && p.kind != types.MapKind:
		return nil, errors.New("the expression must give an object")
	}
	return p, nil
}

func startsWithMember(source string) bool {
	first, _, dotted := strings.Cut(strings.TrimSpace(source), ".")
	return dotted && eventSchema().members[first] != nil
}
