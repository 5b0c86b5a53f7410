package console

import (
	"cmp"
	"math"
	"net/url"

	"github.com/hookrail/hookrail/processors/state"
)

// list is a page of a list. Total is left out where counting would cost more than the page.
type list[T any] struct {
	Items      []T  `json:"items"`
	Offset     int  `json:"offset"`
	Limit      int  `json:"limit"`
	More       bool `json:"more"`
	Total      *int `json:"total,omitzero"`
	Unreadable int  `json:"unreadable,omitzero"`
}

// pageOf is for a list that is at hand whole.
func pageOf[T any](all []T, part state.Range) list[T] {
	end := min(part.Offset+part.Limit, len(all))
	return list[T]{Items: all[min(part.Offset, end):end], Offset: part.Offset, Limit: part.Limit, More: end < len(all), Total: new(len(all))}
}

// readRange reads `offset`, and a `limit` that can only shorten the page.
func readRange(values url.Values, pageSize int) (state.Range, error) {
	offset, badOffset := readNumber(values, "offset")
	limit, badLimit := readNumber(values, "limit")
	return state.Range{Offset: int(min(offset, math.MaxInt32/2)), Limit: cmp.Or(int(min(limit, uint64(pageSize))), pageSize)}, cmp.Or(badOffset, badLimit)
}

// askedTenants returns the tenant that the request names, or none.
func (r request) askedTenants() []string {
	if tenant := r.URL.Query().Get("tenant"); tenant != "" {
		return []string{tenant}
	}
	return nil
}
