package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// shortcut evaluates the shapes that most rules have, a member against a literal,
// several times faster than the interpreter. It gives nil for anything unusual, such
// as a missing key or a wrong type, and the interpreter then has the last word.
// item is the variable of the exists() around it, if there is one.
type shortcut func(s *scope, item ref.Val) ref.Val

// Longer lists are left to the interpreter, which counts the cost of a loop.
const maxShortcutItems = 64

// shortcutFor returns nil if e has a part with no shortcut.
func (s *schema) shortcutFor(e ast.Expr) shortcut { return shortcutBuilder{schema: s}.build(e) }

type shortcutBuilder struct {
	schema *schema
	item   string
}

func (b shortcutBuilder) build(e ast.Expr) shortcut {
	if b.isItem(e) {
		return func(_ *scope, item ref.Val) ref.Val { return item }
	}
	switch e.Kind() {
	case ast.IdentKind, ast.SelectKind:
		return b.path(e)
	case ast.CallKind:
		return b.call(e.AsCall())
	case ast.ComprehensionKind:
		return b.exists(e.AsComprehension())
	default:
		return nil
	}
}

func (b shortcutBuilder) isItem(e ast.Expr) bool {
	return e.Kind() == ast.IdentKind && e.AsIdent() == b.item
}

func (b shortcutBuilder) path(e ast.Expr) shortcut {
	if m := b.schema.members[pathOf(e)]; m != nil && m.get != nil {
		return func(s *scope, _ ref.Val) ref.Val { return m.get(s) }
	}
	if e.Kind() != ast.SelectKind || e.AsSelect().IsTestOnly() {
		return nil
	}
	var key ref.Val = types.String(e.AsSelect().FieldName())
	return b.then(e.AsSelect().Operand(), func(parent ref.Val) ref.Val {
		if o, isObject := parent.(*object); isObject {
			if value, found := o.Find(key); found {
				return value
			}
		}
		return nil
	})
}

// then applies a function to the value of e, if that is an ordinary one.
func (b shortcutBuilder) then(e ast.Expr, apply func(ref.Val) ref.Val) shortcut {
	operand := b.build(e)
	if operand == nil || apply == nil {
		return nil
	}
	return func(s *scope, item ref.Val) ref.Val {
		if value := operand(s, item); value != nil && !types.IsError(value) {
			return apply(value)
		}
		return nil
	}
}

func (b shortcutBuilder) call(call ast.CallExpr) shortcut {
	args, function := call.Args(), call.FunctionName()
	switch {
	case call.IsMemberFunction() && len(args) == 1:
		return b.then(call.Target(), textTest(function, args[0].AsLiteral()))
	case function == operators.LogicalNot:
		return b.then(args[0], func(value ref.Val) ref.Val {
			if holds, isBool := value.(types.Bool); isBool {
				return !holds
			}
			return nil
		})
	case function == operators.LogicalAnd || function == operators.LogicalOr:
		return either(b.build(args[0]), b.build(args[1]), function == operators.LogicalOr)
	}
	apply := binaryOperator(function)
	if apply == nil {
		return nil
	}
	if right := constant(args[1]); right != nil {
		return b.then(args[0], func(left ref.Val) ref.Val { return apply(left, right) })
	}
	if left := constant(args[0]); left != nil {
		return b.then(args[1], func(right ref.Val) ref.Val { return apply(left, right) })
	}
	return nil
}

// constant returns the value of a literal or of a short list of them, and else nil.
func constant(e ast.Expr) ref.Val {
	if e.Kind() != ast.ListKind {
		return e.AsLiteral()
	}
	items := make([]ref.Val, e.AsList().Size())
	for i, item := range e.AsList().Elements() {
		if items[i] = item.AsLiteral(); items[i] == nil || i == maxShortcutItems {
			return nil
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

// either is || when true decides, and && when false does.
func either(first, second shortcut, decides types.Bool) shortcut {
	if first == nil || second == nil {
		return nil
	}
	return func(s *scope, item ref.Val) ref.Val {
		holds, isBool := first(s, item).(types.Bool)
		if isBool && holds != decides {
			holds, isBool = second(s, item).(types.Bool)
		}
		if !isBool {
			return nil
		}
		return holds
	}
}

func textTest(function string, literal ref.Val) func(ref.Val) ref.Val {
	with, isText := literal.(types.String)
	var test func(text, with string) bool
	switch {
	case !isText:
		return nil
	case function == overloads.StartsWith:
		test = strings.HasPrefix
	case function == overloads.EndsWith:
		test = strings.HasSuffix
	case function == overloads.Contains:
		test = strings.Contains
	case function == overloads.Matches:
		matches, err := compileMatcher(string(with))
		if err != nil {
			return nil
		}
		test = func(text, _ string) bool { return matches(text) }
	default:
		return nil
	}
	return func(value ref.Val) ref.Val {
		if text, isText := value.(types.String); isText {
			return types.Bool(test(string(text), string(with)))
		}
		return nil
	}
}

// exists takes the loop that list.exists(item, test) expands to. The test may read only
// the item, so that the work is no more than one pass over the list.
func (b shortcutBuilder) exists(loop ast.ComprehensionExpr) shortcut {
	step := loop.LoopStep().AsCall()
	if b.item != "" || loop.HasIterVar2() || loop.AccuInit().AsLiteral() != types.False ||
		step.FunctionName() != operators.LogicalOr || step.Args()[0].AsIdent() != loop.AccuVar() {
		return nil
	}
	test := shortcutBuilder{schema: new(schema), item: loop.IterVar()}.build(step.Args()[1])
	if test == nil {
		return nil
	}
	return b.then(loop.IterRange(), func(value ref.Val) ref.Val {
		items, isList := value.(traits.Lister)
		if !isList {
			return nil
		}
		size, _ := items.Size().(types.Int)
		for i := range min(size, maxShortcutItems) {
			switch holds, isBool := test(nil, items.Get(i)).(types.Bool); {
			case !isBool:
				return nil
			case bool(holds):
				return holds
			}
		}
		if size > maxShortcutItems {
			return nil
		}
		return types.False
	})
}
