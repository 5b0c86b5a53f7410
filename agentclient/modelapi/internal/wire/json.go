package wire

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

type (
	object = rawjson.Object
	member = rawjson.Member
)

var (
	null      = bus.JSON("null")
	emptyText = bus.JSON(`""`)
	emptyList = bus.JSON("[]")
	noMembers = bus.JSON("{}")
)

// maxCount keeps sums and products of counts far from overflow.
const maxCount = 1 << 31

// countOf reads a number that is not negative. It may be written 100.0 or 1e2.
func countOf(o object, name string) (int64, bool) {
	n, err := strconv.ParseFloat(string(o.Get(name)), 64)
	if err != nil || n < 0 {
		return 0, false
	}
	return int64(min(n, maxCount)), true
}

func countOrZero(o object, name string) int64 {
	n, _ := countOf(o, name)
	return n
}

// typed starts an object with its type.
func typed(kind string) object { return object{rawjson.NewMember("type", bus.String(kind))} }

func number[N int | int64](n N) bus.JSON { return strconv.AppendInt(nil, int64(n), 10) }

// same reports whether two values differ in nothing but spacing.
func same(a, b bus.JSON) bool {
	if bytes.Equal(a, b) {
		return true
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			// Unless one has a space at the first difference, there is no need to read on.
			if a[i] > ' ' && b[i] > ' ' {
				return false
			}
			break
		}
	}
	return a != nil && b != nil && bytes.Equal(bus.Compact(a), bus.Compact(b))
}

// pieces joins JSON strings without decoding them, so that an emoji whose halves
// come in two pieces is whole again.
type pieces []byte

func (p *pieces) add(value bus.JSON) {
	if rawjson.IsString(value) {
		*p = append(*p, value[1:len(value)-1]...)
	}
}

func (p *pieces) json() bus.JSON { return slices.Concat([]byte(`"`), []byte(*p), []byte(`"`)) }

// names is a set of member names, written as words between single spaces. As
// constants they cost nothing when a program starts.
type names string

func (n names) has(name string) bool {
	if name == "" || strings.Contains(name, " ") {
		return false
	}
	for start := 0; ; start++ {
		at := strings.Index(string(n[start:]), name)
		if at < 0 {
			return false
		}
		start += at
		if end := start + len(name); (start == 0 || n[start-1] == ' ') && (end == len(n) || n[end] == ' ') {
			return true
		}
	}
}
