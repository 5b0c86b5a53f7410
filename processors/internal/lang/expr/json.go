package expr

import (
	"bytes"
	"errors"
	"reflect"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

// parse reads valid JSON one level at a time, so that what no rule reads is never built.
func parse(raw bus.JSON) ref.Val {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 {
		return failed(errInvalidJSON)
	}
	switch raw[0] {
	case '{':
		return &object{raw: raw}
	case '[':
		return parseList(raw)
	case '"':
		return types.String(bus.Text(raw))
	case 't', 'f':
		return types.Bool(raw[0] == 't')
	case 'n':
		return types.NullValue
	}
	return parseNumber(string(raw))
}

var errInvalidJSON = errors.New("its expression reads a value that is not valid JSON")

type splitter struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
}

var splitters = sync.Pool{New: func() any { return new(splitter) }}

// split calls each with the elements of a list, or the names and values of an object in turn.
func split(raw bus.JSON, each func(bus.JSON)) error {
	s, _ := splitters.Get().(*splitter)
	reset := func(text []byte) {
		s.buffer = *bytes.NewBuffer(text)
		s.decoder.Reset(&s.buffer, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	reset(raw)
	defer splitters.Put(s)
	defer reset(nil)
	if _, err := s.decoder.ReadToken(); err != nil {
		return errInvalidJSON
	}
	for kind := s.decoder.PeekKind(); kind != '}' && kind != ']'; kind = s.decoder.PeekKind() {
		value, err := s.decoder.ReadValue()
		if err != nil {
			return errInvalidJSON
		}
		end := int(s.decoder.InputOffset())
		each(raw[end-len(value) : end])
	}
	return nil
}

type list struct {
	traits.Lister
	raw bus.JSON
}

func parseList(raw bus.JSON) ref.Val {
	var elements []ref.Val
	if err := split(raw, func(element bus.JSON) { elements = append(elements, parse(element)) }); err != nil {
		return failed(err)
	}
	return &list{types.NewRefValList(types.DefaultTypeAdapter, elements), raw}
}

// object finds a key by a scan, which for the few keys of most arguments beats building a map.
type object struct {
	raw     bus.JSON
	entries []entry
	err     error
	whole   traits.Mapper
}

type entry struct {
	name  []byte
	raw   bus.JSON
	value ref.Val
}

const maxScannedEntries = 32

func (o *object) index() {
	if o.entries != nil {
		return
	}
	o.entries = make([]entry, 0, 12)
	isName := true
	o.err = split(o.raw, func(part bus.JSON) {
		switch {
		case !isName:
			o.entries[len(o.entries)-1].raw = part
		case bytes.IndexByte(part, '\\') >= 0:
			o.entries = append(o.entries, entry{name: []byte(bus.Text(part))})
		default:
			o.entries = append(o.entries, entry{name: part[1 : len(part)-1]})
		}
		isName = !isName
	})
}

func (e *entry) parsed() ref.Val {
	if e.value == nil {
		e.value = parse(e.raw)
	}
	return e.value
}

func (o *object) asMap() traits.Mapper {
	if o.whole == nil {
		o.index()
		values := make(map[ref.Val]ref.Val, len(o.entries))
		for i := range o.entries {
			values[types.String(o.entries[i].name)] = o.entries[i].parsed()
		}
		o.whole = types.NewRefValMap(types.DefaultTypeAdapter, values)
	}
	return o.whole
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	if o.index(); o.err != nil {
		return failed(o.err), false
	}
	name, isName := key.(types.String)
	if !isName || len(o.entries) > maxScannedEntries {
		return o.asMap().Find(key)
	}
	for i := range o.entries {
		if string(o.entries[i].name) == string(name) {
			return o.entries[i].parsed(), true
		}
	}
	return nil, false
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Size() ref.Val {
	o.index()
	return types.Int(len(o.entries))
}

func (o *object) IsZeroValue() bool                            { return o.Size() == types.IntZero }
func (o *object) Get(key ref.Val) ref.Val                      { return o.asMap().Get(key) }
func (o *object) Iterator() traits.Iterator                    { return o.asMap().Iterator() }
func (o *object) Equal(other ref.Val) ref.Val                  { return o.asMap().Equal(other) }
func (o *object) ConvertToType(to ref.Type) ref.Val            { return o.asMap().ConvertToType(to) }
func (o *object) ConvertToNative(to reflect.Type) (any, error) { return o.asMap().ConvertToNative(to) }
func (o *object) Value() any                                   { return o.asMap().Value() }
func (*object) Type() ref.Type                                 { return types.MapType }
