package expr

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// appendCanonical writes the same bytes for equal values, and different ones for others:
// key order plays no part, 12 and 12.0 are one value, and "12" is another.
// hash() and what rules remember rest on these bytes, so they must never change.
func appendCanonical(dst []byte, value ref.Val) (_ []byte, err error) {
	framed := func(kind byte, text string) ([]byte, error) {
		return append(binary.AppendUvarint(append(dst, kind), uint64(len(text))), text...), nil
	}
	switch v := value.(type) {
	case *types.Err:
		return nil, v
	case types.String:
		return framed('s', string(v))
	case types.Bytes:
		return framed('y', string(v))
	case types.Int:
		return framed('n', strconv.FormatInt(int64(v), 10))
	case types.Timestamp:
		return framed('t', v.UTC().String())
	case *types.Optional:
		if !v.HasValue() {
			return appendCanonical(dst, types.NullValue)
		}
		return appendCanonical(dst, v.GetValue())
	case traits.Lister:
		dst = append(dst, '[')
		for it := v.Iterator(); err == nil && it.HasNext() == types.True; {
			dst, err = appendCanonical(dst, it.Next())
		}
		return append(dst, ']'), err
	case traits.Mapper:
		return appendCanonicalMap(dst, v)
	}
	if number := exactValue(value); number != nil {
		return framed('n', number.RatString())
	}
	text, isText := value.ConvertToType(types.StringType).(types.String)
	if !isText {
		return nil, types.NoSuchOverloadErr().(*types.Err)
	}
	return framed('o', string(text))
}

func appendCanonicalMap(dst []byte, mapper traits.Mapper) (_ []byte, err error) {
	type pair struct {
		key   []byte
		value ref.Val
	}
	var pairs []pair
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		text, err := appendCanonical(nil, key)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair{text, mapper.Get(key)})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	dst = append(dst, '{')
	for _, p := range pairs {
		if dst, err = appendCanonical(append(dst, p.key...), p.value); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
