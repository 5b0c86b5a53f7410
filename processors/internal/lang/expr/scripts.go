package expr

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/hookrail/hookrail/processors/internal/lang/shell"
)

var scriptHelperNames = []string{"runs", "opaque", "commands", "touches", "files"}

var errBadPattern = errors.New("runs() was given a pattern that is not a command")

// scriptHelpers only declares them. They run as a scriptCall, as a plain function cannot see which tool the script is for.
func scriptHelpers() cel.EnvOption {
	text, texts := cel.StringType, cel.ListType(cel.StringType)
	declare := func(name, id string, result *cel.Type, args ...*cel.Type) cel.EnvOption {
		return cel.Function(name, cel.Overload(id, args, result, cel.FunctionBinding(func(...ref.Val) ref.Val { return types.NoSuchOverloadErr() })))
	}
	return func(env *cel.Env) (_ *cel.Env, err error) {
		for _, option := range []cel.EnvOption{
			declare("runs", "runs", cel.BoolType, text, text),
			declare("touches", "touches_any", cel.BoolType, text, text),
			declare("touches", "touches_except", cel.BoolType, text, text, texts),
			declare("opaque", "opaque", cel.BoolType, text),
			declare("commands", "commands", cel.ListType(texts), text),
			declare("files", "files", texts, text),
		} {
			if env, err = option(env); err != nil {
				return nil, err
			}
		}
		return env, nil
	}
}

func scriptCalls(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, isCall := node.(interpreter.InterpretableCall); isCall && slices.Contains(scriptHelperNames, call.Function()) {
		return &scriptCall{call}, nil
	}
	return node, nil
}

type scriptCall struct{ interpreter.InterpretableCall }

func (c *scriptCall) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *scriptCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.Args()))
	for i, arg := range c.Args() {
		if args[i] = arg.Exec(frame); types.IsUnknownOrError(args[i]) {
			return args[i]
		}
	}
	result := askScript(c.Function(), dialectOf(frame), args)
	if costs := frame.CostTracker(); costs != nil {
		costs.EvalVarArgs(frame, c.ID(), c, args, result)
	}
	return result
}

func dialectOf(vars interpreter.Activation) shell.Dialect {
	member := func(name string) string {
		value, _ := vars.ResolveName(name)
		text, _ := value.(types.String)
		return strings.ToLower(string(text))
	}
	switch name, cwd := member("tool.name"), member("run.cwd"); {
	case strings.Contains(name, "powershell") || strings.Contains(name, "pwsh"):
		return shell.PowerShell
	case strings.IndexByte(cwd, ':') == 1 || strings.HasPrefix(cwd, `\\`):
		return shell.Either
	}
	return shell.Bash
}

func askScript(function string, dialect shell.Dialect, args []ref.Val) ref.Val {
	var texts [2]string
	for i, arg := range args[:min(len(args), len(texts))] {
		text, isText := arg.(types.String)
		if !isText {
			return types.NoSuchOverloadErr()
		}
		texts[i] = string(text)
	}
	script, err := shell.Parse(texts[0], dialect)
	if err != nil {
		return failed(err)
	}
	var result ref.Val
	switch err = script.Err(); function {
	case "opaque":
		return types.Bool(script.Opaque())
	case "commands":
		result = types.DefaultTypeAdapter.NativeToValue(script.Commands())
	case "files":
		result = types.DefaultTypeAdapter.NativeToValue(script.Files())
	case "runs":
		pattern, invalid := shell.ParsePattern(texts[1])
		if invalid != nil {
			// The pattern may have come from the event, so its error is not passed on.
			return failed(errBadPattern)
		}
		found, _ := script.Runs(pattern)
		result = types.Bool(found)
	default:
		result = touches(script, texts[1], args[2:])
	}
	// What is found in a script that does not parse is there. What is not found proves nothing.
	if err != nil && result != types.True {
		return failed(err)
	}
	return result
}

func touches(script *shell.Script, glob string, rest []ref.Val) ref.Val {
	var except []string
	if len(rest) > 0 {
		native, err := rest[0].ConvertToNative(reflect.TypeFor[[]string]())
		if err != nil {
			return types.NoSuchOverloadErr()
		}
		except, _ = native.([]string)
	}
	return types.Bool(script.Touches(glob, except...))
}
