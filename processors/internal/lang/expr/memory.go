package expr

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

// No expression can spell these. times() and remembered() expand to them, as a CEL function cannot see the event.
const memoryVariable, timesFunction = "@memory", "@times"

// Counter returns how many times a hook has remembered a value under a key, or with nil any value.
type Counter = func(hook, key string, value []byte) (int64, error)

// Memory is what one event's expressions read remembered values from.
type Memory interface {
	// Times is a Counter for an expression of the hook named reader.
	Times(ctx context.Context, reader, hook, key string, value []byte) (int64, error)
	// Rely follows each expression that may have read. holds reports whether it gives the same with other counts.
	Rely(holds func(Counter) bool)
}

type memoryKey struct{}

// WithMemory returns a context for one run of a chain, whose expressions read memory.
func WithMemory(ctx context.Context, memory Memory) context.Context {
	return context.WithValue(ctx, memoryKey{}, memory)
}

// MemoryOf returns what WithMemory put in ctx, or nil.
func MemoryOf(ctx context.Context) Memory {
	memory, _ := ctx.Value(memoryKey{}).(Memory)
	return memory
}

// Remembered is a remember hook, as other hooks know it.
type Remembered struct {
	// Hook is its full name.
	Hook   string
	Per    *Program
	Shadow bool
	// HasValues is false if it notes only that it ran.
	HasValues bool
}

// Remembered finds a remember hook by the name that this file's hooks know it by.
func (n Names) Remembered(name string) (*Remembered, error) {
	if found := n.Memories[name]; found != nil {
		return found, nil
	}
	if len(n.Memories) == 0 {
		return nil, fmt.Errorf("there is no remember hook named %q", name)
	}
	return nil, fmt.Errorf("there is no remember hook named %q; %s", name, suggest.Nearest(name, slices.Collect(maps.Keys(n.Memories))))
}

// Memories lists the remember hooks that a bound program reads.
func (p *Program) Memories() (read []*Remembered) {
	for _, recalled := range p.recalls {
		read = append(read, p.names.Memories[recalled.name])
	}
	return read
}

// MemoryPath stands for memory among the unknown paths of [Partial.Needs].
func MemoryPath() []string { return []string{memoryVariable} }

// ReadsMemory reports whether the expression calls times() or remembered().
func (p *Program) ReadsMemory() bool { return p.recalls != nil }

func memoryFunctions() []cel.EnvOption {
	times := func(e cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		if _, isName := args[0].AsLiteral().(types.String); !isName {
			return nil, e.NewError(args[0].ID(), "the name of the remember hook must be written out, in quotes")
		}
		return e.NewCall(timesFunction, e.NewIdent(memoryVariable), args[0], e.NewList(args[1:]...)), nil
	}
	remembered := func(e cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		count, err := times(e, nil, args)
		if err != nil {
			return nil, err
		}
		return e.NewCall(operators.Greater, count, e.NewLiteral(types.IntZero)), nil
	}
	return []cel.EnvOption{
		cel.Macros(cel.GlobalMacro("times", 1, times), cel.GlobalMacro("times", 2, times),
			cel.GlobalMacro("remembered", 1, remembered), cel.GlobalMacro("remembered", 2, remembered)),
		cel.Function(timesFunction, cel.Overload("times", []*cel.Type{cel.DynType, cel.StringType, cel.ListType(cel.DynType)}, cel.IntType,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val {
				holder, _ := args[0].(memoryHolder)
				name, _ := args[1].(types.String)
				values, _ := args[2].(traits.Lister)
				count, err := holder.scope.times(string(name), values)
				if err != nil {
					return failed(err)
				}
				return types.Int(count)
			}))),
	}
}

// memoryHolder is the value of memoryVariable.
type memoryHolder struct {
	types.Null
	scope *scope
}

// recall is a call of times() or remembered().
type recall struct {
	name      string
	withValue bool
}

func recallsOf(root ast.NavigableExpr) (recalls []recall) {
	for _, call := range ast.MatchDescendants(root, ast.FunctionMatcher(timesFunction)) {
		args := call.AsCall().Args()
		name, _ := args[1].AsLiteral().(types.String)
		recalls = append(recalls, recall{string(name), args[2].AsList().Size() > 0})
	}
	return recalls
}

func (s *scope) times(name string, values traits.Lister) (int64, error) {
	remembered := s.names.Memories[name]
	if s.count == nil || remembered == nil {
		return 0, errors.New("its expression reads memory, which is kept in JetStream, and there is no connection")
	}
	var value []byte
	if values.Size() != types.IntZero {
		var err error
		if value, err = canonical(values.Get(types.IntZero)); err != nil {
			return 0, err
		}
	}
	own := s.names
	s.names = &remembered.Per.names
	key, err := remembered.Per.key(s, "the `per` key of "+remembered.Hook)
	if s.names = own; err != nil {
		return 0, err
	}
	return s.count(remembered.Hook, key, value)
}

// evalWithMemory leaves with the event's memory a way to evaluate the expression again.
func (p *Program) evalWithMemory(s *scope) (ref.Val, error) {
	memory, schema, event := s.memory, s.schema, *s.event
	outcome := func(value ref.Val, err error) (text []byte) {
		if err == nil {
			text, _ = appendCanonical(nil, value)
		}
		return text
	}
	value, _, err := p.program.Eval(s)
	first := outcome(value, err)
	memory.Rely(func(count Counter) bool {
		value, _, err := p.program.Eval(&scope{schema: schema, event: &event, names: &p.names, count: count})
		return bytes.Equal(first, outcome(value, err))
	})
	return value, err
}

func canonical(value ref.Val) ([]byte, error) {
	text, err := appendCanonical(nil, value)
	if err != nil {
		return nil, processors.Failf("its expression gives a value that cannot be remembered")
	}
	return text, nil
}

// Canonical evaluates the expression, and returns bytes that are the same for equal values.
// With items, the value must be a list, and each of its items is returned so.
func (p *Program) Canonical(ctx context.Context, event *bus.Event, items bool) ([][]byte, error) {
	s := p.acquire(ctx, event)
	defer s.release()
	value, err := p.eval(s)
	if err != nil {
		return nil, err
	}
	if !items {
		text, err := canonical(value)
		return [][]byte{text}, err
	}
	list, isList := value.(traits.Lister)
	if !isList {
		return nil, processors.Failf("its expression gave a %s, not a list", value.Type().TypeName())
	}
	var all [][]byte
	for it := list.Iterator(); it.HasNext() == types.True; {
		text, err := canonical(it.Next())
		if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, nil
}
