package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	defaultRows = 100
	maxRows     = 500
	// maxScan bounds the work of one request, however rare its matches are.
	maxScan = 50_000
)

// row is an entry of the audit stream. One of Record, Action and Unrecorded is set.
type row struct {
	Sequence   uint64          `json:"sequence"`
	Time       time.Time       `json:"time"`
	Record     *bus.Record     `json:"record,omitzero"`
	Action     *bus.Action     `json:"action,omitzero"`
	Unrecorded *bus.Unrecorded `json:"unrecorded,omitzero"`
}

// newRow leaves out the call's content, which can be large.
func newRow(entry *audit.Entry) row {
	r := row{Sequence: entry.Sequence, Time: entry.Time(), Action: entry.Action(), Unrecorded: entry.Unrecorded()}
	if entry.Record != nil {
		r.Record = new(*entry.Record)
		r.Record.Payload, r.Record.Fields = nil, nil
	}
	return r
}

type page struct {
	// Rows are newest first.
	Rows []row `json:"rows"`
	// Next is the `before` that goes on where this page stopped, or zero if it reached `after`.
	Next uint64 `json:"next"`
	// Last is the end of the stream.
	Last       uint64 `json:"last"`
	Unreadable int    `json:"unreadable"`
}

// decisions returns the newest entries between the sequences `after` and `before`. The live view
// asks again with the last sequence that it knows: so the server keeps nothing that a reconnect
// could lose, and a burst costs a page no more than one request's rows.
func (c *Console) decisions(ctx context.Context, r request) (page, error) {
	values := r.URL.Query()
	filter, badFilter := readFilter(values)
	after, badAfter := readNumber(values, "after")
	before, badBefore := readNumber(values, "before")
	limit, badLimit := readNumber(values, "limit")
	if err := cmp.Or(badFilter, badAfter, badBefore, badLimit); err != nil {
		return page{}, err
	}
	if limit > maxRows {
		return page{}, invalidf("limit can be %d at most", maxRows)
	}
	stream, err := auditStream(ctx, c.js)
	if err != nil {
		return page{}, err
	}
	p := page{Last: stream.State.LastSeq}
	if before == 0 || before > p.Last {
		before = p.Last + 1
	}
	if before-1 <= after {
		return p, nil
	}
	found, err := audit.ReadPage(ctx, c.js, audit.PageQuery{
		Filter: filter, Before: before, Limit: int(cmp.Or(limit, defaultRows)), MaxScan: int(min(before-1-after, maxScan)),
	})
	if err != nil {
		return page{}, err
	}
	for i := range found.Entries {
		p.Rows = append(p.Rows, newRow(&found.Entries[i]))
	}
	if p.Unreadable = found.Unreadable; found.Next > after+1 {
		p.Next = found.Next
	}
	return p, nil
}

// auditStream takes a stream that no worker has made yet for an empty one.
func auditStream(ctx context.Context, js jetstream.JetStream) (*jetstream.StreamInfo, error) {
	if !js.Conn().IsConnected() {
		return nil, errors.New("the console is not connected to NATS")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	stream, err := js.Stream(ctx, bus.AuditStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return &jetstream.StreamInfo{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("opening the JetStream stream %s: %w", bus.AuditStream, err)
	}
	return stream.CachedInfo(), nil
}

func readFilter(values url.Values) (audit.Filter, error) {
	get := values.Get
	filter := audit.Filter{
		Tenant: get("tenant"), Agent: get("agent"), Point: bus.Point(get("point")), User: get("user"), Run: get("run"),
		Tool: get("tool"), Model: get("model"), Verdict: bus.Verdict(get("verdict")), Code: bus.Code(get("code")), Hook: get("hook"),
		Ops: true,
	}
	if err := filter.Check(); err != nil {
		return filter, invalidf("%w", err)
	}
	return filter, nil
}

func readNumber(values url.Values, name string) (uint64, error) {
	number, err := strconv.ParseUint(cmp.Or(values.Get(name), "0"), 10, 63)
	if err != nil {
		return 0, invalidf("%s must be a whole number", name)
	}
	return number, nil
}

// detail holds users' JSON as text, since a browser would round its large numbers.
type detail struct {
	row
	Traceparent string `json:"traceparent,omitzero"`
	Payload     string `json:"payload,omitzero"`
	Fields      string `json:"fields,omitzero"`
	Raw         string `json:"raw"`
}

func (c *Console) decision(ctx context.Context, r request) (detail, error) {
	sequence, err := strconv.ParseUint(r.PathValue("sequence"), 10, 63)
	if err != nil {
		return detail{}, invalidf("a sequence is a whole number")
	}
	found, err := audit.ReadPage(ctx, c.js, audit.PageQuery{Filter: audit.Filter{Ops: true}, Before: sequence + 1, Limit: 1, MaxScan: 1})
	if err != nil {
		return detail{}, err
	}
	if len(found.Entries) == 0 || found.Entries[0].Sequence != sequence {
		return detail{}, fmt.Errorf("%w: the audit stream holds no decision at %d", state.ErrNotFound, sequence)
	}
	entry := &found.Entries[0]
	d := detail{row: newRow(entry), Raw: string(entry.Raw)}
	if entry.Record == nil {
		return d, nil
	}
	var stored struct {
		Data struct {
			Payload jsontext.Value `json:"payload"`
			Fields  jsontext.Value `json:"fields"`
		} `json:"data"`
	}
	err = json.Unmarshal(entry.Raw, &stored, jsontext.AllowInvalidUTF8(true))
	d.Traceparent, d.Payload, d.Fields = entry.Record.Traceparent, string(stored.Data.Payload), string(stored.Data.Fields)
	return d, err
}
