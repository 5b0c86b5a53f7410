// Package expr compiles and runs CEL expressions over events and records.
package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// maxCost stops loops within loops over users' lists. A plain loop costs about ten per item.
const maxCost = 10_000_000

// Program is a compiled expression. It is safe for parallel calls. Its errors
// come from processors.Failf and never quote the event.
type Program struct {
	source  string
	program cel.Program
	// shortcut, if set, answers a plain condition without the interpreter.
	shortcut shortcut
	reads    []string
	paths    [][]string
	kind     types.Kind
	// member is set if the whole expression is one declared member.
	member   *member
	never    bool
	warnings []string
	names    Names
	// owner is the hook whose expression this is. recalls has the remember hooks that it names.
	owner   string
	recalls []recall
	// lookups are its `in` tests on named lists.
	lookups     []lookup
	isMemoryKey bool
}

// Compile compiles an expression of any type over an event.
func Compile(source string) (*Program, error) { return eventSchema().compile(source, false) }

// CompileCondition compiles a condition over an event.
func CompileCondition(source string) (*Program, error) { return eventSchema().compile(source, true) }

// CompileRecordCondition compiles a condition over a record, for Program.HoldsFor.
func CompileRecordCondition(source string) (*Program, error) {
	return recordSchema().compile(source, true)
}

func (s *schema) compile(source string, isCondition bool) (*Program, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	checked, issues := s.env.Compile(source)
	if issues.Err() != nil {
		return nil, s.explain(source, issues.Errors()[0])
	}
	if kind := checked.OutputType().Kind(); isCondition && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("a condition must be true or false, and this is of type %s", checked.OutputType())
	}
	root := ast.NavigateAST(checked.NativeRep())
	if err := checkLiterals(root); err != nil {
		return nil, err
	}
	p := &Program{source: source, kind: checked.OutputType().Kind(), reads: s.reads(root), paths: s.paths(root), member: s.members[pathOf(root)]}
	p.warnings, p.recalls, p.lookups = s.hopelessLiterals(root), recallsOf(root), s.lookupsOf(root)
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(exactNumbers), cel.CustomDecoratorV2(scriptCalls)}
	// Counting cost doubles the time, and only a loop can do more than linear work.
	if len(ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind))) > 0 {
		options = append(options, cel.CostLimit(maxCost), cel.CostTracking(costBySize{}))
	}
	var err error
	if p.program, err = s.env.Program(checked, options...); err != nil {
		return nil, err
	}
	if isCondition {
		p.shortcut = s.shortcutFor(root)
	}
	if isCondition && len(p.reads) == 0 {
		holds, err := p.holds(new(scope))
		p.never = err == nil && !holds
	}
	return p, nil
}

// Reads lists the declared members that the expression reads, such as "tool.args" or "run.role".
func (p *Program) Reads() []string { return slices.Clone(p.reads) }

// NeverHolds reports whether a condition is false whatever the event.
func (p *Program) NeverHolds() bool { return p.never }

// Holds evaluates a condition on an event.
func (p *Program) Holds(ctx context.Context, event *bus.Event) (bool, error) {
	s := p.acquire(ctx, event)
	defer s.release()
	return p.holds(s)
}

// HoldsFor evaluates a record condition.
func (p *Program) HoldsFor(record *bus.Record) (bool, error) {
	return p.holds(&scope{schema: recordSchema(), record: record, names: &p.names})
}

func (p *Program) holds(s *scope) (bool, error) {
	if p.shortcut != nil {
		if holds, sure := p.shortcut(s, nil).(types.Bool); sure {
			return bool(holds), nil
		}
	}
	value, err := p.eval(s)
	if err != nil {
		return false, err
	}
	holds, isBool := value.(types.Bool)
	if !isBool {
		return false, processors.Failf("its condition gave a %s, not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// JSON evaluates the expression on an event, and returns the value as JSON.
func (p *Program) JSON(ctx context.Context, event *bus.Event) (bus.JSON, error) {
	s := p.acquire(ctx, event)
	defer s.release()
	value, err := p.eval(s)
	if err != nil {
		return nil, err
	}
	return appendJSON(nil, value)
}

// IsAbsent reports whether the expression is one declared member, which the event does not have.
func (p *Program) IsAbsent(ctx context.Context, event *bus.Event) bool {
	s := p.acquire(ctx, event)
	defer s.release()
	return p.member != nil && p.member.kind != cel.BoolType && !p.member.isSet(s)
}

func (p *Program) eval(s *scope) (value ref.Val, err error) {
	if p.recalls != nil && s.memory != nil {
		value, err = p.evalWithMemory(s)
	} else {
		value, _, err = p.program.Eval(s)
	}
	if err != nil {
		return nil, p.withoutContent(err)
	}
	return value, nil
}
