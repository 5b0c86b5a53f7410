package expr

import (
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	bytesPerCost = 16
	// setItemCost is that of putting one item in a set.
	setItemCost = 20
	// lookUpCost is that of reading memory for one value.
	lookUpCost = 1000
)

// costBySize prices the calls that read a whole value. CEL counts one for a helper,
// and for an operator on users' JSON, which would let a loop do quadratic work unseen.
type costBySize struct{}

func (costBySize) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	var size int
	switch function {
	case operators.In:
		if items, isList := args[1].(*list); isList {
			size = len(items.raw)
		}
	case operators.Equals, operators.NotEquals:
		size = min(sizeOf(args[0]), sizeOf(args[1]))
	case operators.Add, overloads.Size:
		for _, arg := range args {
			text, _ := arg.(types.String)
			size += len(text)
		}
	case timesFunction:
		if values, _ := args[2].(traits.Lister); values != nil && values.Size() != types.IntZero {
			size = sizeOf(values.Get(types.IntZero)) + lookUpCost*bytesPerCost
		}
	case "sets.contains", "sets.equivalent", "sets.intersects":
		for _, arg := range args {
			if items, isList := arg.(traits.Sizer); isList {
				count, _ := items.Size().(types.Int)
				size += sizeOf(arg) + int(count)*setItemCost*bytesPerCost
			}
		}
	default:
		if slices.Contains(helperNames, function) {
			size = sizeOf(args[0])
		}
	}
	if size == 0 {
		return nil
	}
	return new(uint64(1 + size/bytesPerCost))
}

func sizeOf(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case *object:
		return len(v.raw)
	case *list:
		return len(v.raw)
	}
	return 0
}
