package state

import "fmt"

// Range picks a part of a list. The zero value picks all of it.
type Range struct {
	// Offset is how many items to pass over. Limit is the most to return, or 0 for all.
	Offset, Limit int
}

func (r Range) check() error {
	if r.Offset < 0 || r.Limit < 0 {
		return fmt.Errorf("%w: an offset or a limit cannot be negative", ErrInvalid)
	}
	return nil
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T
	// More says that the list goes on, at the offset plus the limit.
	More bool
	// Unreadable counts the stored rows that were left out, as they are damaged or of a later version.
	Unreadable int
}
