package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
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
	maxScan  = 50_000
	maxReads = 20
)

// row is an entry of the audit stream. One of Record, Action and Unrecorded is set.
type row struct {
	Sequence   uint64          `json:"sequence"`
	Time       time.Time       `json:"time"`
	Record     *bus.Record     `json:"record,omitzero"`
	Action     *bus.Action     `json:"action,omitzero"`
	Unrecorded *bus.Unrecorded `json:"unrecorded,omitzero"`
}

// newRow returns what an operator may see of an entry, if anything. It leaves out the call's content, which can be large.
func newRow(entry *audit.Entry, who *state.Identity) (r row, visible bool) {
	r = row{Sequence: entry.Sequence, Time: entry.Time(), Action: entry.Action(), Unrecorded: entry.Unrecorded()}
	switch {
	case entry.Record != nil:
		r.Record = new(*entry.Record)
		r.Record.Payload, r.Record.Fields = nil, nil
		return r, who.Sees(r.Record.Tenant)
	case r.Action != nil:
		return r, who.Sees(r.Action.Tenant)
	case r.Unrecorded != nil:
		r.Unrecorded.Counts = slices.DeleteFunc(r.Unrecorded.Counts, func(c bus.UnrecordedCount) bool { return !who.Sees(c.Tenant) })
		return r, who.SeesAll() || len(r.Unrecorded.Counts) > 0
	}
	return r, who.SeesAll()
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
	who := r.operator.Identity
	tenants, err := who.Narrow(r.askedTenants())
	if err != nil {
		return page{}, err
	}
	if len(tenants) == 1 {
		filter.Tenant = tenants[0]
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
	// The stream's filter takes one tenant, so a page for several is made of several reads.
	wanted, scanned := int(cmp.Or(limit, defaultRows)), 0
	for reads := 0; before > after+1 && len(p.Rows) < wanted && reads < maxReads && scanned < maxScan; reads++ {
		query := audit.PageQuery{Filter: filter, Before: before, After: after, Limit: wanted, MaxScan: maxScan - scanned}
		if reads > 0 {
			query.Limit = maxRows
		}
		found, err := audit.ReadPage(ctx, c.js, query)
		if err != nil {
			return page{}, err
		}
		if before, scanned = found.Next, scanned+found.Scanned; who.SeesAll() {
			p.Unreadable += found.Unreadable
		}
		for i := range found.Entries {
			if len(p.Rows) == wanted {
				before = found.Entries[i].Sequence + 1
				break
			}
			if r, visible := newRow(&found.Entries[i], who); visible {
				p.Rows = append(p.Rows, r)
			}
		}
		if len(tenants) <= 1 {
			break
		}
	}
	if before > after+1 {
		p.Next = before
	}
	return p, nil
}

var errNotConnected = errors.New("the console is not connected to NATS")

// auditStream takes a stream that no worker has made yet for an empty one.
func auditStream(ctx context.Context, js jetstream.JetStream) (*jetstream.StreamInfo, error) {
	if !js.Conn().IsConnected() {
		return nil, errNotConnected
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
		Tool: get("tool"), Model: get("model"), Verdict: bus.Verdict(get("verdict")), Code: bus.Code(get("code")), Acted: get("hook"),
		Call: get("call"), Ops: true,
	}
	for name, at := range map[string]*time.Time{"since": &filter.Since, "until": &filter.Until} {
		if text := get(name); text != "" && at.UnmarshalText([]byte(text)) != nil {
			return filter, invalidf("%s must be an RFC 3339 time", name)
		}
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
	missing := fmt.Errorf("%w: the audit stream holds no decision at %d that you can see", state.ErrNotFound, sequence)
	if len(found.Entries) == 0 || found.Entries[0].Sequence != sequence {
		return detail{}, missing
	}
	entry, who := &found.Entries[0], r.operator.Identity
	shown, visible := newRow(entry, who)
	if !visible {
		return detail{}, missing
	}
	d := detail{row: shown}
	// As it is stored, a count of unrecorded calls has every tenant's.
	if shown.Unrecorded == nil || who.SeesAll() {
		d.Raw = string(entry.Raw)
	}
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
