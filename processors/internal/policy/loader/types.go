package loader

import (
	"reflect"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/hooks/answer"
	"github.com/hookrail/hookrail/processors/internal/hooks/approval"
	"github.com/hookrail/hookrail/processors/internal/hooks/budget"
	"github.com/hookrail/hookrail/processors/internal/hooks/deny"
	"github.com/hookrail/hookrail/processors/internal/hooks/handofflimit"
	"github.com/hookrail/hookrail/processors/internal/hooks/log"
	"github.com/hookrail/hookrail/processors/internal/hooks/redact"
	"github.com/hookrail/hookrail/processors/internal/hooks/remember"
	"github.com/hookrail/hookrail/processors/internal/hooks/remote"
	"github.com/hookrail/hookrail/processors/internal/hooks/restore"
	"github.com/hookrail/hookrail/processors/internal/hooks/set"
	"github.com/hookrail/hookrail/processors/internal/hooks/tokenlimit"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	public "github.com/hookrail/hookrail/processors/internal/loader"
)

// OwnTypes are a program's own hook types, by name.
type OwnTypes = map[string]public.Type

// typesWith returns the built-in hook types, and a program's own over them.
func typesWith(own OwnTypes) map[string]hooktype.Type {
	types := map[string]hooktype.Type{
		"answer":        answer.Type,
		"approval":      approval.Type,
		"budget":        budget.Type,
		"deny":          deny.Type,
		"handoff_limit": handofflimit.Type,
		"log":           log.Type,
		"redact":        redact.Type,
		"remember":      remember.Type,
		"remote":        remote.Type,
		"restore":       restore.Type,
		"set":           set.Type,
		"token_limit":   tokenlimit.Type,
	}
	for name, t := range own {
		types[strings.ToLower(name)] = hooktype.Type(t)
	}
	return types
}

// settingsOf returns what each type's `with` is decoded into, the loader's own include among them.
func settingsOf(types map[string]hooktype.Type) map[string]reflect.Type {
	settings := map[string]reflect.Type{includeType: reflect.TypeFor[includeSettings]()}
	for name, kind := range types {
		settings[name] = hooktype.Settings(kind)
	}
	return settings
}
