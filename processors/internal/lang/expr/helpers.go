package expr

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/lang/shell"
)

var helperNames = []string{
	"runs", "opaque", "commands", "touches", "files", "glob", "pathMatches", "within", "hostMatches", "hasSecret", "hasPII", "toJson", "fromJson", "hash",
}

func helpers() []cel.EnvOption {
	return []cel.EnvOption{
		scriptHelpers(),
		predicate("glob", func(name, glob string) (bool, error) { return match.Glob(glob, name), nil }),
		predicate("pathMatches", func(path, glob string) (bool, error) { return match.Path(glob, path), nil }),
		predicate("within", func(path, folder string) (bool, error) { return match.Within(path, folder), nil }),
		predicate("hostMatches", match.Host),
		finder("hasSecret", "secrets"),
		finder("hasPII", "pii"),
		ofJSON("toJson", cel.StringType, func(text []byte) ref.Val { return types.String(text) }),
		cel.Function("fromJson", cel.Overload("fromJson", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(fromJSON))),
		cel.Function("hash", cel.Overload("hash", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(hash))),
	}
}

func fromJSON(value ref.Val) ref.Val {
	text, _ := value.(types.String)
	raw := bus.JSON(strings.TrimPrefix(string(text), "\ufeff"))
	if bus.CheckJSON(raw) != nil {
		return failed(errors.New("fromJson() was given text that is not JSON"))
	}
	return parse(raw)
}

func hash(value ref.Val) ref.Val {
	canonical, err := appendCanonical(nil, value)
	if err != nil {
		return types.WrapErr(err)
	}
	sum := sha256.Sum256(canonical)
	return types.String(hex.EncodeToString(sum[:]))
}

func predicate(name string, holds func(a, b string) (bool, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_string_string", []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType,
		cel.BinaryBinding(func(a, b ref.Val) ref.Val {
			first, _ := a.(types.String)
			second, _ := b.(types.String)
			result, err := holds(string(first), string(second))
			if err != nil {
				return failed(err)
			}
			return types.Bool(result)
		})))
}

func ofJSON(name string, result *cel.Type, read func([]byte) ref.Val) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, result,
		cel.UnaryBinding(func(value ref.Val) ref.Val {
			text, err := appendJSON(nil, value)
			if err != nil {
				return failed(err)
			}
			return read(text)
		})))
}

func finder(name, group string) cel.EnvOption {
	detector := sync.OnceValues(func() (*detect.Detector, error) { return detect.New(detect.Options{Detect: []string{group}}) })
	return ofJSON(name, cel.BoolType, func(text []byte) ref.Val {
		d, err := detector()
		if err != nil {
			return failed(err)
		}
		return types.Bool(len(d.FindJSON(text)) > 0)
	})
}

// checkLiterals refuses at load a pattern that would fail at every call.
func checkLiterals(root ast.NavigableExpr) error {
	for _, call := range ast.MatchDescendants(root, ast.FunctionMatcher("runs")) {
		if text, isLiteral := call.AsCall().Args()[1].AsLiteral().(types.String); isLiteral {
			if _, err := shell.ParsePattern(string(text)); err != nil {
				return fmt.Errorf("runs(): %w", err)
			}
		}
	}
	return nil
}
