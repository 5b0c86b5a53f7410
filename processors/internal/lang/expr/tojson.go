package expr

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// appendJSON writes a value. Users' own objects and lists are written as they were sent.
func appendJSON(dst []byte, value ref.Val) ([]byte, error) {
	switch v := value.(type) {
	case *object:
		return append(dst, v.raw...), nil
	case *list:
		return append(dst, v.raw...), nil
	case *decimal:
		return append(dst, v.text...), nil
	case types.String:
		return append(dst, bus.String(string(v))...), nil
	case types.Bool:
		return strconv.AppendBool(dst, bool(v)), nil
	case types.Int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case types.Uint:
		return strconv.AppendUint(dst, uint64(v), 10), nil
	case types.Double:
		return appendDouble(dst, float64(v))
	case types.Null:
		return append(dst, "null"...), nil
	case types.Timestamp, types.Duration:
		return appendJSON(dst, v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return append(dst, "null"...), nil
		}
		return appendJSON(dst, v.GetValue())
	case traits.Lister:
		return appendList(dst, v)
	case traits.Mapper:
		return appendMap(dst, v)
	}
	return nil, processors.Failf("its expression gives a value that JSON cannot hold")
}

// appendDouble keeps 12.0 from turning into 12, which typed readers take for another type.
func appendDouble(dst []byte, number float64) ([]byte, error) {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return nil, processors.Failf("its expression gives a number that JSON cannot hold")
	}
	start := len(dst)
	if dst = jsontext.AppendFloat(dst, number, 64); !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst, nil
}

func appendList(dst []byte, elements traits.Lister) (_ []byte, err error) {
	dst = append(dst, '[')
	for it, first := elements.Iterator(), true; it.HasNext() == types.True; first = false {
		if !first {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(dst, it.Next()); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

// appendMap sorts the keys, so that the same event always gives the same bytes.
func appendMap(dst []byte, mapper traits.Mapper) (_ []byte, err error) {
	values := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key, isText := it.Next().(types.String)
		if !isText {
			return nil, processors.Failf("its expression gives a map with a key that is not a string")
		}
		values[string(key)] = mapper.Get(key)
	}
	dst = append(dst, '{')
	for i, key := range slices.Sorted(maps.Keys(values)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(append(append(dst, bus.String(key)...), ':'), values[key]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
