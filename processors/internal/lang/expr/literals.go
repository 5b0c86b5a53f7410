package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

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

// hopelessFor quotes no literal, which may have come from the environment.
func hopelessFor(path string, other ast.Expr) []string {
	literals := []ast.Expr{other}
	if other.Kind() == ast.ListKind {
		literals = other.AsList().Elements()
	}
	for _, literal := range literals {
		switch text, _ := literal.AsLiteral().(types.String); {
		case text == "":
		case fixedWords[path] != nil && !slices.Contains(fixedWords[path], string(text)):
			return []string{fmt.Sprintf("%s is compared with a word that it never is; it is one of %s", path, strings.Join(fixedWords[path], ", "))}
		case (path == "tenant" || path == "agent") && bus.CheckName(string(text)) != nil:
			return []string{path + " is compared with text that no name can be; glob() matches a pattern"}
		}
	}
	return nil
}
