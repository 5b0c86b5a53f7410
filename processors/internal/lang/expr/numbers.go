package expr

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

const (
	// A float64 keeps every decimal of up to 15 digits, and every integer below 2^53.
	safeDigits  = 15
	safeInteger = 1 << 53
	// Exact arithmetic on 1e999999999 would take all memory.
	maxNumberDigits = 1000
)

// decimal is a JSON number that no float64 stands for, such as 100.00000000000000001.
type decimal struct {
	types.Double
	exact *big.Rat
	text  string
}

func (d *decimal) Equal(other ref.Val) ref.Val {
	order, ok := compareNumbers(d, other)
	return types.Bool(ok && order == 0)
}

func (d *decimal) Negate() ref.Val {
	text, wasNegative := strings.CutPrefix(d.text, "-")
	if !wasNegative {
		text = "-" + text
	}
	return &decimal{-d.Double, new(big.Rat).Neg(d.exact), text}
}

func parseNumber(text string) ref.Val {
	mantissa, exponent, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if !hasExponent && !strings.Contains(mantissa, ".") {
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(whole)
		}
	}
	float, _ := strconv.ParseFloat(text, 64)
	if !hasExponent && len(text) <= safeDigits+1 {
		return types.Double(float)
	}
	power, err := strconv.Atoi(cmp.Or(exponent, "0"))
	if err != nil || len(text) > maxNumberDigits || power > maxNumberDigits || power < -maxNumberDigits {
		return failed(errors.New("its expression reads a number of over 1,000 digits"))
	}
	exact, ok := new(big.Rat).SetString(text)
	switch nearest := exactValue(types.Double(float)); {
	case !ok:
		return failed(errInvalidJSON)
	case math.Abs(float) < safeInteger && nearest.Cmp(exact) == 0:
		return types.Double(float)
	case exact.IsInt() && exact.Num().IsInt64():
		return types.Int(exact.Num().Int64())
	case exact.IsInt() && exact.Num().IsUint64():
		return types.Uint(exact.Num().Uint64())
	}
	return &decimal{types.Double(float), exact, text}
}

// exactValue takes a double for the decimal that was written: 0.1, not its binary neighbour.
func exactValue(value ref.Val) *big.Rat {
	switch v := value.(type) {
	case types.Int:
		return new(big.Rat).SetInt64(int64(v))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(v))
	case types.Double:
		exact, _ := new(big.Rat).SetString(strconv.FormatFloat(float64(v), 'g', -1, 64))
		return exact
	case *decimal:
		return v.exact
	}
	return nil
}

func asFloat(value ref.Val) (float64, bool) {
	switch v := value.(type) {
	case types.Int:
		return float64(v), true
	case types.Uint:
		return float64(v), true
	case types.Double:
		return float64(v), true
	case *decimal:
		return float64(v.Double), true
	}
	return 0, false
}

// compareNumbers needs exact arithmetic only where rounding made two numbers the same.
func compareNumbers(a, b ref.Val) (order int, ok bool) {
	x, isNumber := asFloat(a)
	y, isOtherNumber := asFloat(b)
	if !isNumber || !isOtherNumber || math.IsNaN(x) || math.IsNaN(y) {
		return 0, false
	}
	if x != y || a == b {
		return cmp.Compare(x, y), true
	}
	p, q := exactValue(a), exactValue(b)
	if p == nil || q == nil {
		return 0, false
	}
	return p.Cmp(q), true
}

// exactNumbers replaces CEL's operators where they fit JSON badly: they round an
// integer to compare it with a double, and refuse to multiply 9.99 by 3.
func exactNumbers(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || len(call.Args()) != 2 {
		return node, nil
	}
	if apply := binaryOperator(call.Function()); apply != nil {
		return &operator{call, call.Args()[0], call.Args()[1], apply}, nil
	}
	return node, nil
}

// binaryOperator returns nil for a function that is left to CEL.
func binaryOperator(function string) (apply func(a, b ref.Val) ref.Val) {
	switch function {
	case operators.Equals:
		apply = func(a, b ref.Val) ref.Val { return types.Bool(equal(a, b)) }
	case operators.NotEquals:
		apply = func(a, b ref.Val) ref.Val { return types.Bool(!equal(a, b)) }
	case operators.Less:
		apply = ordered(func(order int) bool { return order < 0 })
	case operators.LessEquals:
		apply = ordered(func(order int) bool { return order <= 0 })
	case operators.Greater:
		apply = ordered(func(order int) bool { return order > 0 })
	case operators.GreaterEquals:
		apply = ordered(func(order int) bool { return order >= 0 })
	case operators.Add:
		apply = arithmetic(traits.Adder.Add, (*big.Rat).Add)
	case operators.Subtract:
		apply = arithmetic(traits.Subtractor.Subtract, (*big.Rat).Sub)
	case operators.Multiply:
		apply = arithmetic(traits.Multiplier.Multiply, (*big.Rat).Mul)
	case operators.Divide:
		apply = divide
	case operators.In:
		apply = isIn
	}
	return apply
}

type operator struct {
	interpreter.InterpretableCall
	left, right interpreter.InterpretableV2
	apply       func(a, b ref.Val) ref.Val
}

func (o *operator) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	a := o.left.Exec(frame)
	if types.IsUnknownOrError(a) {
		return a
	}
	b := o.right.Exec(frame)
	if types.IsUnknownOrError(b) {
		return b
	}
	result := o.apply(a, b)
	if costs := frame.CostTracker(); costs != nil {
		costs.EvalBinary(frame, o.ID(), o, a, b, result)
	}
	return result
}

func (o *operator) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, o.Exec)
}

func equal(a, b ref.Val) bool {
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	return types.Equal(a, b) == types.True
}

func ordered(holds func(order int) bool) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if order, ok := compareNumbers(a, b); ok {
			return types.Bool(holds(order))
		}
		if comparer, ok := a.(traits.Comparer); ok {
			if order, ok := comparer.Compare(b).(types.Int); ok {
				return types.Bool(holds(int(order)))
			}
		}
		return types.NoSuchOverloadErr()
	}
}

// arithmetic works on fractions as they were written and rounds once, so that 0.1 + 0.2 is 0.3.
func arithmetic[T any](apply func(T, ref.Val) ref.Val, exactly func(result, x, y *big.Rat) *big.Rat) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if a.Type() == types.DoubleType || b.Type() == types.DoubleType {
			if x, y := exactValue(a), exactValue(b); x != nil && y != nil {
				rounded, _ := exactly(new(big.Rat), x, y).Float64()
				return types.Double(rounded)
			}
		}
		if operand, ok := a.(T); ok {
			return apply(operand, b)
		}
		return types.NoSuchOverloadErr()
	}
}

// divide has no infinity, which would pass for a very large amount.
func divide(a, b ref.Val) ref.Val {
	if equal(b, types.IntZero) {
		return types.NewErr("division by zero")
	}
	return arithmetic(traits.Divider.Divide, (*big.Rat).Quo)(a, b)
}

func isIn(item, container ref.Val) ref.Val {
	if named, isNamed := container.(*namedList); isNamed {
		return named.Contains(item)
	}
	items, isList := container.(traits.Lister)
	if _, isNumber := asFloat(item); isList && isNumber {
		for it := items.Iterator(); it.HasNext() == types.True; {
			if next := it.Next(); types.IsError(next) {
				return next
			} else if equal(item, next) {
				return types.True
			}
		}
		return types.False
	}
	if container, ok := container.(traits.Container); ok {
		return container.Contains(item)
	}
	return types.NoSuchOverloadErr()
}
