package wire

import (
	"fmt"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// Reply is a provider's whole reply, which came plain or as a stream.
type Reply struct {
	// Output is what the after event holds.
	Output bus.JSON
	// Usage is nil if the provider reported none.
	Usage *bus.Usage

	request *Request
	body    object
	raw     []byte
	stream  *Stream
}

// ParseReply reads a plain reply.
func (r *Request) ParseReply(raw []byte) (*Reply, error) {
	body, err := parse(raw)
	if err != nil {
		return nil, err
	}
	usage := r.api.usageOf(body.Object("usage"))
	if r.Free {
		usage = &bus.Usage{}
	}
	return &Reply{Output: view(body, r.api.envelope).JSON(), Usage: usage, request: r, body: body, raw: raw}, nil
}

func (a *API) usageOf(usage object) *bus.Usage {
	if len(usage) == 0 {
		return nil
	}
	return new(a.usage(usage))
}

// Body returns what the caller gets, given the output as the hooks left it.
func (r *Reply) Body(output bus.JSON) ([]byte, error) {
	now, untouched := r.body, same(output, r.Output)
	var strays []bus.JSON
	if r.stream != nil {
		strays = r.stream.strays
	}
	if !untouched {
		changed, err := parse(output)
		if err != nil {
			return nil, err
		}
		if r.stream != nil {
			strays, changed = changed.Items(straysMember), changed.With(straysMember, nil)
		}
		if now, err = merge(r.body, r.request.api.envelope, changed); err != nil {
			return nil, err
		}
		if now, err = r.request.api.tidyReply(r.body, now); err != nil {
			return nil, err
		}
	}
	if check := r.request.CheckTool; check != nil {
		now = r.request.api.checkTools(now, check)
		untouched = untouched && same(now.JSON(), r.body.JSON())
	}
	switch {
	case r.stream != nil:
		return r.stream.finish(r.body, now, strays, untouched)
	case untouched:
		return r.raw, nil
	}
	return now.JSON(), nil
}

func (a *API) tidyReply(was, now object) (object, error) {
	if same(was.Get(a.items), now.Get(a.items)) {
		return now, nil
	}
	before, after := was.Items(a.items), now.Items(a.items)
	if after == nil {
		return nil, fmt.Errorf("%q is not a list", a.items)
	}
	original := make(map[string]bool, len(before))
	for _, item := range before {
		original[string(bus.Compact(item))] = true
	}
	for i, raw := range after {
		item := rawjson.ObjectOf(raw)
		switch {
		case item == nil:
			return nil, fmt.Errorf("%q holds something other than objects", a.items)
		case i < len(before) && same(raw, before[i]):
			after[i] = before[i]
		case !original[string(bus.Compact(raw))]:
			after[i] = a.tidy(objectAt(before, i), item).JSON()
		}
	}
	// Some servers repeat the text in output_text.
	if same(was.Get("output_text"), now.Get("output_text")) {
		now = now.With("output_text", nil)
	}
	return now.With(a.items, rawjson.List(after...)), nil
}
