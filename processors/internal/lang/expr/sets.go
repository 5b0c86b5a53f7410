package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// set holds a list's items by their canonical bytes.
type set map[string]struct{}

// setOf also returns the list without its repeats.
func setOf(value ref.Val) (_ set, distinct []ref.Val, _ error) {
	items, isList := value.(traits.Lister)
	if !isList {
		return nil, nil, types.NoSuchOverloadErr().(*types.Err)
	}
	found := set{}
	for it := items.Iterator(); it.HasNext() == types.True; {
		item := it.Next()
		key, err := appendCanonical(nil, item)
		if err != nil {
			return nil, nil, err
		}
		if _, repeated := found[string(key)]; !repeated {
			found[string(key)], distinct = struct{}{}, append(distinct, item)
		}
	}
	return found, distinct, nil
}

// setFunctions replaces those of cel-go, which compare every pair, and so take minutes on a sender's long list.
func setFunctions() []cel.EnvOption {
	listType := cel.ListType(cel.TypeParamType("T"))
	ofTwo := func(name string, holds func(first, second, shared int) bool) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{listType, listType}, cel.BoolType, cel.BinaryBinding(func(a, b ref.Val) ref.Val {
			first, _, err := setOf(a)
			if err != nil {
				return types.WrapErr(err)
			}
			second, _, err := setOf(b)
			if err != nil {
				return types.WrapErr(err)
			}
			shared := 0
			for key := range second {
				if _, found := first[key]; found {
					shared++
				}
			}
			return types.Bool(holds(len(first), len(second), shared))
		})))
	}
	return []cel.EnvOption{
		ofTwo("sets.contains", func(_, second, shared int) bool { return shared == second }),
		ofTwo("sets.equivalent", func(first, second, shared int) bool { return shared == first && shared == second }),
		ofTwo("sets.intersects", func(_, _, shared int) bool { return shared > 0 }),
		cel.Function("distinct", cel.MemberOverload("list_distinct", []*cel.Type{listType}, listType, cel.UnaryBinding(func(items ref.Val) ref.Val {
			_, distinct, err := setOf(items)
			if err != nil {
				return types.WrapErr(err)
			}
			return types.NewRefValList(types.DefaultTypeAdapter, distinct)
		}))),
	}
}
