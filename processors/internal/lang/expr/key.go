package expr

import (
	"context"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// MaxKeyBytes bounds the key of a budget or of memory.
const MaxKeyBytes = 1024

// CompileMemoryKey compiles an expression whose Key is the same for equal values, such as 7 and 7.0.
// A budget's key keeps its spelling, as users have stored limits and credit under it.
func CompileMemoryKey(source string) (*Program, error) {
	p, err := Compile(source)
	if err == nil {
		p.isMemoryKey = true
	}
	return p, err
}

// Key evaluates the expression as a key, which cannot be empty. what names it in errors.
func (p *Program) Key(ctx context.Context, event *bus.Event, what string) (string, error) {
	s := p.acquire(ctx, event)
	defer s.release()
	return p.key(s, what)
}

func (p *Program) key(s *scope, what string) (string, error) {
	value, err := p.eval(s)
	if err != nil {
		return "", err
	}
	if p.isMemoryKey {
		value = normalKey(value)
	}
	key, isText := value.(types.String)
	if !isText && value != types.NullValue {
		text, err := appendJSON(nil, value)
		if err != nil {
			return "", err
		}
		if string(text) != "null" {
			key = types.String(bus.Text(text))
		}
	}
	switch {
	case key == "" && p.member != nil:
		return "", processors.Failf("the event has no value for %s, %s", what, strings.TrimSpace(p.source))
	case key == "":
		return "", processors.Failf("the event has no value for %s", what)
	case len(key) > MaxKeyBytes:
		return "", processors.Failf("%s is over %d bytes", what, MaxKeyBytes)
	}
	return string(key), nil
}

// normalKey gives a number its shortest spelling, and an object or a list its hash.
func normalKey(value ref.Val) ref.Val {
	switch v := value.(type) {
	case *types.Optional:
		if v.HasValue() {
			return normalKey(v.GetValue())
		}
	case traits.Mapper, traits.Lister:
		return hash(value)
	}
	if number := exactValue(value); number != nil {
		places, _ := number.FloatPrec()
		return types.String(number.FloatString(places))
	}
	return value
}
