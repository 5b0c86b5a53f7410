package expr

import (
	"slices"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Paths is Reads in more detail: it goes on into users' own JSON for as long
// as the keys are written out, as in {"tool", "args", "to"}.
func (p *Program) Paths() [][]string { return slices.Clone(p.paths) }

func (s *schema) paths(root ast.NavigableExpr) (paths [][]string) {
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.IdentKind)) {
		if s.members[e.AsIdent()] == nil {
			continue
		}
		path := []string{e.AsIdent()}
		for parent, ok := e.Parent(); ok; parent, ok = parent.Parent() {
			key, isKey := keyOf(parent, e)
			if !isKey {
				break
			}
			path, e = append(path, key), parent
		}
		paths = append(paths, path)
	}
	return paths
}

// keyOf returns the constant key that parent reads from holder.
func keyOf(parent, holder ast.Expr) (string, bool) {
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	call := parent.AsCall()
	if !slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) || call.Args()[0].ID() != holder.ID() {
		return "", false
	}
	switch key := call.Args()[1].AsLiteral().(type) {
	case types.String:
		return string(key), true
	case types.Int:
		return strconv.FormatInt(int64(key), 10), true
	}
	return "", false
}
