// Package loader holds the type that the public config.Type stands for. A type's package is part of
// its identity, to reflect and to the check of the API, so it stays where it was released.
// The loader itself is in policy/loader.
package loader

import "github.com/hookrail/hookrail/processors/internal/hooktype"

// Type is a hook type of a program's own.
type Type hooktype.Type
