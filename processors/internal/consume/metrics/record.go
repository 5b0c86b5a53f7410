package metrics

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

var runLabels = [...]string{"user", "role", "project", "namespace", "phase", "session", "thread", "stream", "cwd"}

// record is the part of a bus.Record that the metrics need.
type record struct {
	Tenant     string       `json:"tenant"`
	Agent      string       `json:"agent"`
	Point      bus.Point    `json:"point"`
	Event      bus.EventRef `json:"event"`
	CallID     string       `json:"call_id"`
	Name       string       `json:"name"`
	Verdict    string       `json:"verdict"`
	Hook       string       `json:"hook"`
	Code       string       `json:"code"`
	Enforced   bool         `json:"enforced"`
	Supersedes string       `json:"supersedes"`
	Hooks      []hookRun    `json:"hooks"`
	DurationUS float64      `json:"duration_us"`
	Result     *result      `json:"result"`
	Worker     string       `json:"worker"`
	Seq        int64        `json:"seq"`
}

type hookRun struct {
	Name       string  `json:"name"`
	Outcome    string  `json:"outcome"`
	DurationUS float64 `json:"duration_us"`
	Shadow     bool    `json:"shadow"`
	Ignored    bool    `json:"ignored"`
}

type result struct {
	OK         bool       `json:"ok"`
	DurationMS float64    `json:"duration_ms"`
	Usage      *bus.Usage `json:"usage"`
	CostUSD    *bus.USD   `json:"cost_usd"`
	HandledBy  string     `json:"handled_by"`
}

// labelledRecord adds what only Config.Labels reads.
type labelledRecord struct {
	*record
	Run    bus.Run                   `json:"run"`
	Fields map[string]jsontext.Value `json:"fields"`
}

// recordDecoder reads one record after another into the same memory.
type recordDecoder struct {
	sources []string
	options json.Options
	record  record
	// labels holds the values of sources.
	labels []string
}

func newRecordDecoder(sources []string) *recordDecoder {
	return &recordDecoder{
		sources: sources,
		labels:  make([]string, len(sources)),
		// Workers write no repeated key, and looking for one takes time.
		options: json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
	}
}

// decode returns bus.ErrNotRecord for a CloudEvent of another type.
func (d *recordDecoder) decode(text []byte) error {
	d.record = record{Hooks: d.record.Hooks[:0]}
	if len(d.sources) == 0 {
		return decodeData(text, &d.record, d.options)
	}
	r := labelledRecord{record: &d.record}
	if err := decodeData(text, &r, d.options); err != nil {
		return err
	}
	run := [len(runLabels)]string{r.Run.User, r.Run.Role, r.Run.Project, r.Run.Namespace, r.Run.Phase, r.Run.Session, r.Run.Thread, r.Run.Stream, r.Run.Cwd}
	for i, source := range d.sources {
		if strings.HasPrefix(source, fieldPrefix) {
			d.labels[i] = scalarText(r.Fields[labelName(source)])
		} else {
			d.labels[i] = run[slices.Index(runLabels[:], labelName(source))]
		}
	}
	return nil
}

func decodeData[T any](text []byte, data *T, options json.Options) error {
	event := struct {
		Type string `json:"type"`
		Data *T     `json:"data"`
	}{Data: data}
	err := json.Unmarshal(text, &event, options)
	if event.Type != bus.RecordType && (err == nil || event.Type != "") {
		return bus.ErrNotRecord
	}
	return err
}

// scalarText returns a string, number or boolean as text, and nothing for other values.
func scalarText(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		// The only error is a lone surrogate, which reads as U+FFFD.
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	case '0', 't', 'f':
		return string(value)
	default:
		return ""
	}
}
