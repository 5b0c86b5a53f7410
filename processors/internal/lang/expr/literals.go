package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"

	"github.com/hookrail/hookrail/bus"
)

// fixedWords has the members whose value is one of a few words, or empty.
var fixedWords = map[string][]string{
	"point":                 {"before_model", "after_model", "before_tool", "after_tool", "before_handoff"},
	"tool.annotations.kind": toolKinds,
	"annotations.kind":      toolKinds,
	"verdict":               {"continue", "handled", "deny"},
	"interrupt.kind":        {bus.InterruptApproval, bus.InterruptURL},
}

var toolKinds = []string{"shell", "read", "write", "fetch", "agent"}

// Warnings names the literals that can never match what they are compared with.
func (p *Program) Warnings() []string { return p.warnings }

func (s *schema) hopelessLiterals(root ast.NavigableExpr) (warnings []string) {
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.CallKind)) {
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Equals, operators.NotEquals, operators.In:
			for i, side := range call.Args() {
				if path := pathOf(side); s.members[path] != nil {
					warnings = append(warnings, hopelessFor(path, call.Args()[1-i])...)
				}
			}
		case "hostMatches":
			if glob, _ := call.Args()[1].AsLiteral().(types.String); strings.Contains(string(glob), "/") {
				warnings = append(warnings, "hostMatches() never matches a glob with a slash; give the host alone")
			}
		}
	}
	return warnings
}

func hopelessFor(path string, other ast.Expr) []string {
	literals := []ast.Expr{other}
	if other.Kind() == ast.ListKind {
		literals = other.AsList().Elements()
	}
	for _, literal := range literals {
		text, _ := literal.AsLiteral().(types.String)
		if warning := hopelessText(path, string(text)); warning != "" {
			return []string{warning}
		}
	}
	return nil
}

// hopelessText does not quote the text, which may have come from the environment.
func hopelessText(path, text string) string {
	switch {
	case text == "":
	case fixedWords[path] != nil && !slices.Contains(fixedWords[path], text):
		return fmt.Sprintf("%s is compared with a word that it never is; it is one of %s", path, strings.Join(fixedWords[path], ", "))
	case (path == "tenant" || path == "agent") && bus.CheckName(text) != nil:
		return path + " is compared with text that no name can be; glob() matches a pattern"
	}
	return ""
}

// lookup is `path in lists.NAME`, for a member that is text.
type lookup struct{ path, list string }

func (s *schema) lookupsOf(root ast.NavigableExpr) (lookups []lookup) {
	for _, e := range ast.MatchDescendants(root, ast.FunctionMatcher(operators.In)) {
		path, list := pathOf(e.Children()[0]), e.Children()[1]
		if member := s.members[path]; member == nil || member.kind != cel.StringType || (list.Kind() != ast.SelectKind && list.AsCall().FunctionName() != operators.Index) {
			continue
		}
		if read := s.paths(list); len(read) == 1 && len(read[0]) == 2 && read[0][0] == listsName {
			lookups = append(lookups, lookup{path, read[0][1]})
		}
	}
	return lookups
}

// hopelessItems names the named lists that have an item which can never match.
func (p *Program) hopelessItems() (warnings []string) {
	for _, l := range p.lookups {
		list, _ := p.names.lists[l.list].(traits.Lister)
		for it, warning := list.Iterator(), ""; warning == "" && it.HasNext() == types.True; {
			text, isText := it.Next().(types.String)
			if warning = hopelessText(l.path, string(text)); !isText {
				warning = l.path + " is text, so it never equals a number or a boolean; put those in quotes"
			}
			if warning != "" {
				warnings = append(warnings, "in the list "+l.list+", "+warning)
			}
		}
	}
	return warnings
}
