package expr

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

// member is a declared name, such as tool.name. One with no get holds other members.
type member struct {
	kind     *cel.Type
	get      func(*scope) ref.Val
	children []*member
}

// schema is the declared members of an event or a record. It tells the compiler
// their types, so that a misspelt one is refused at load.
type schema struct {
	types.Provider
	members map[string]*member
	env     *cel.Env
}

const typePrefix = "hookrail."

// build declares the members that hold the leaves, and makes the environment.
// Nothing here depends on input, so a failure is a bug.
func build(leaves map[string]*member, more ...cel.EnvOption) *schema {
	registry, err := types.NewRegistry()
	if err != nil {
		panic(err)
	}
	s := &schema{Provider: registry, members: map[string]*member{}}
	leaves[listsName] = &member{kind: cel.MapType(cel.StringType, cel.ListType(cel.DynType)), get: listsOf}
	for path, leaf := range leaves {
		s.declare(path, leaf)
	}
	options := []cel.EnvOption{
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Math(), ext.Bindings(), ext.Encoders(),
		cel.CustomTypeProvider(s),
	}
	for _, name := range s.childrenOf("") {
		options = append(options, cel.Variable(name, s.members[name].kind))
	}
	if s.env, err = cel.NewEnv(slices.Concat(options, helpers(), setFunctions(), more)...); err != nil {
		panic(err)
	}
	return s
}

func (s *schema) declare(path string, m *member) {
	s.members[path] = m
	at := strings.LastIndexByte(path, '.')
	if at < 0 {
		return
	}
	parent := s.members[path[:at]]
	if parent == nil {
		parent = &member{kind: cel.ObjectType(typePrefix + path[:at])}
		s.declare(path[:at], parent)
	}
	parent.children = append(parent.children, m)
}

func (s *schema) childrenOf(parent string) (names []string) {
	if parent != "" {
		parent += "."
	}
	for path := range s.members {
		if name, ok := strings.CutPrefix(path, parent); ok && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *schema) FindStructType(name string) (*types.Type, bool) {
	if path, ok := strings.CutPrefix(name, typePrefix); ok && s.members[path] != nil {
		return types.NewTypeTypeWithParam(s.members[path].kind), true
	}
	return s.Provider.FindStructType(name)
}

func (s *schema) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	path, ok := strings.CutPrefix(name, typePrefix)
	m := s.members[path+"."+field]
	if !ok || m == nil {
		return s.Provider.FindStructFieldType(name, field)
	}
	return &types.FieldType{
		Type: m.kind,
		IsSet: func(holder any) bool {
			in, ok := holder.(*scope)
			return ok && m.isSet(in)
		},
		GetFrom: func(holder any) (any, error) {
			if in, ok := holder.(*scope); ok {
				return m.value(in), nil
			}
			return nil, errors.New("no such overload")
		},
	}, true
}

// value is the scope itself for a member that holds others, as they all read from it.
func (m *member) value(s *scope) any {
	if m.get == nil {
		return s
	}
	return m.get(s)
}

func (m *member) isSet(s *scope) bool {
	if m.get == nil {
		return slices.ContainsFunc(m.children, func(child *member) bool { return child.isSet(s) })
	}
	value, ok := m.get(s).(traits.Zeroer)
	return !ok || !value.IsZeroValue()
}

// pathOf returns "a.b.c" for an expression that is just that, and else "".
func pathOf(e ast.Expr) string {
	if e.Kind() == ast.IdentKind {
		return e.AsIdent()
	}
	if e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() {
		if parent := pathOf(e.AsSelect().Operand()); parent != "" {
			return parent + "." + e.AsSelect().FieldName()
		}
	}
	return ""
}

func (s *schema) reads(root ast.NavigableExpr) (paths []string) {
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.IdentKind)) {
		path := e.AsIdent()
		if s.members[path] == nil {
			continue
		}
		for parent, ok := e.Parent(); ok && parent.Kind() == ast.SelectKind; parent, ok = parent.Parent() {
			deeper := path + "." + parent.AsSelect().FieldName()
			if s.members[deeper] == nil {
				break
			}
			path = deeper
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
