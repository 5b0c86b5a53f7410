package expr

import (
	"context"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/hookrail/hookrail/bus"
)

// Partial tells whether an expression's value rests on parts of an event that are not known.
type Partial struct {
	// reads holds each member that the expression names, with the keys that follow it as .key.
	reads   [][]string
	program cel.Program
	whole   *Program
}

// Partial returns the analysis of an expression over events.
func (p *Program) Partial() (*Partial, error) {
	env := eventSchema().env
	checked, issues := env.Compile(p.source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptPartialEval), cel.CustomDecoratorV2(exactNumbers), cel.CustomDecoratorV2(scriptCalls), cel.CostLimit(maxCost), cel.CostTracking(costBySize{}))
	partial := &Partial{program: program, whole: p}
	for _, name := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		path := []string{name.AsIdent()}
		for parent, ok := name.Parent(); ok && parent.Kind() == ast.SelectKind; parent, ok = parent.Parent() {
			path = append(path, parent.AsSelect().FieldName())
		}
		partial.reads = append(partial.reads, path)
	}
	return partial, err
}

// Overlap reports whether two paths are the same, or one lies within the other.
func Overlap(a, b []string) bool {
	shared := min(len(a), len(b))
	return slices.Equal(a[:shared], b[:shared])
}

// Within reports whether path is holder, or lies within it.
func Within(path, holder []string) bool { return len(path) >= len(holder) && Overlap(path, holder) }

// MayRead reports whether the expression names something that overlaps path, and is within none of the exceptions.
func (p *Partial) MayRead(path []string, exceptions [][]string) bool {
	return slices.ContainsFunc(p.reads, func(read []string) bool {
		return Overlap(read, path) && !slices.ContainsFunc(exceptions, func(holder []string) bool { return Within(read, holder) })
	})
}

// Needs reports whether the value for this event cannot be told without the unknown
// paths. If it can, as with false && tool.args.x, any value there gives the same result.
func (p *Partial) Needs(ctx context.Context, event *bus.Event, unknown [][]string) bool {
	patterns := make([]*cel.AttributePatternType, len(unknown))
	for i, path := range unknown {
		patterns[i] = cel.AttributePattern(path[0])
		for _, key := range path[1:] {
			patterns[i] = patterns[i].QualString(key)
		}
	}
	s := p.whole.acquire(ctx, event)
	defer s.release()
	variables, err := cel.PartialVars(s, patterns...)
	if err != nil {
		return true
	}
	value, _, _ := p.program.Eval(variables)
	return types.IsUnknown(value)
}
