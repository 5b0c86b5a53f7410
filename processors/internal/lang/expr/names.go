package expr

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

const listsName = "lists"

// Names is what the expressions of one file can refer to by name. The zero value is nothing.
type Names struct {
	lists map[string]ref.Val
	all   ref.Val
	// Memories has the remember hooks, by the names that the file knows them by.
	Memories map[string]*Remembered
}

// WithLists returns n with more lists, which hide those of the same name. Items are strings, numbers or booleans.
func (n Names) WithLists(lists map[string][]bus.JSON) (Names, error) {
	own := map[string]ref.Val{}
	maps.Copy(own, n.lists)
	for name, items := range lists {
		values := make([]ref.Val, len(items))
		for i, item := range items {
			if bytes.ContainsAny(item[:1], "[{n") {
				return n, fmt.Errorf("an item of %s must be text, a number, true or false", name)
			}
			values[i] = parse(item)
		}
		list := types.NewRefValList(types.DefaultTypeAdapter, values)
		members, _, err := setOf(list)
		if err != nil {
			return n, fmt.Errorf("%s has a number of over 1,000 digits", name)
		}
		own[name] = &namedList{list, members}
	}
	n.lists, n.all = own, types.DefaultTypeAdapter.NativeToValue(own)
	return n, nil
}

// namedList answers `in` with one look-up, however long it is.
type namedList struct {
	traits.Lister
	members set
}

func (l *namedList) Contains(item ref.Val) ref.Val {
	key, err := appendCanonical(make([]byte, 0, 64), item)
	if err != nil {
		return types.WrapErr(err)
	}
	_, found := l.members[string(key)]
	return types.Bool(found)
}

func listsOf(s *scope) ref.Val {
	if s.names.all == nil {
		return failed(errors.New("its expression reads lists, and there are none here"))
	}
	return s.names.all
}

// Bind gives the program the name of its hook and the names of its file, and refuses a
// name that is not among them. Call it before the program runs.
func (p *Program) Bind(owner string, names Names) error {
	for _, recalled := range p.recalls {
		remembered, err := names.Remembered(recalled.name)
		if err != nil {
			return err
		}
		if recalled.withValue && !remembered.HasValues {
			return fmt.Errorf("it asks %s for a value, and that hook has no `value` or `values` to remember", recalled.name)
		}
	}
	for _, path := range p.paths {
		if path[0] != listsName {
			continue
		}
		if len(names.lists) == 0 {
			return errors.New("it reads lists, and the file has none")
		}
		if len(path) > 1 && names.lists[path[1]] == nil {
			return fmt.Errorf("there is no list %q; %s", path[1], suggest.Nearest(path[1], slices.Collect(maps.Keys(names.lists))))
		}
	}
	p.owner, p.names = owner, names
	p.warnings = append(p.warnings, p.hopelessItems()...)
	return nil
}
