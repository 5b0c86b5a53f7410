package metrics

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	overflow      = "(other)"
	maxValueBytes = 128
	// No valid UTF-8 holds this byte.
	keySeparator = 0xff
)

// series is the total of one combination of labels. A counter has only Sum.
// Floats cannot overflow, whatever senders claim to have used.
type series struct {
	Labels []string `json:"labels"`
	Sum    float64  `json:"sum"`
	// Buckets are not cumulative. The last is above every bound.
	Buckets []uint64 `json:"buckets,omitzero"`
}

// vocabulary holds the values that each label has taken. All families share
// one, so that a tool is named in all of its metrics or in none.
type vocabulary map[string]map[string]struct{}

func (v vocabulary) admit(label, value string, limit int) bool {
	if _, known := v[label][value]; known || value == "" || value == overflow {
		return true
	}
	if len(v[label]) >= limit {
		return false
	}
	if v[label] == nil {
		v[label] = map[string]struct{}{}
	}
	v[label][value] = struct{}{}
	return true
}

// family is one metric with a bounded set of series.
type family struct {
	definition
	desc       *prometheus.Desc
	config     Config
	vocabulary vocabulary
	series     map[string]*series
	key        []byte
}

func newFamily(d definition, config Config, shared vocabulary) *family {
	if d.extended {
		for _, source := range config.Labels {
			d.labels = append(d.labels, labelName(source))
		}
	}
	return &family{
		definition: d, desc: prometheus.NewDesc(d.name, d.help, d.labels, nil),
		config: config, vocabulary: shared, series: map[string]*series{},
	}
}

func (f *family) observe(value float64, labels ...string) {
	s := f.find(labels)
	s.Sum += value
	bucket, _ := slices.BinarySearch(f.bounds, value)
	s.Buckets[bucket]++
}

// find returns the series that counts these values, which it may overwrite.
func (f *family) find(values []string) *series {
	if s := f.lookUp(values); s != nil {
		return s
	}
	for i, label := range f.labels {
		values[i] = labelValue(values[i])
		if !isChosenByWorker(label) && !f.vocabulary.admit(label, values[i], f.config.MaxValues) {
			values[i] = overflow
		}
	}
	s := f.lookUp(values)
	if s == nil && len(f.series) >= f.config.MaxSeries {
		for i, label := range f.labels {
			if !isChosenByWorker(label) {
				values[i] = overflow
			}
		}
		s = f.lookUp(values)
	}
	if s == nil {
		s = f.create(values)
	}
	return s
}

func (f *family) lookUp(values []string) *series {
	f.key = f.key[:0]
	for _, value := range values {
		f.key = append(append(f.key, value...), keySeparator)
	}
	return f.series[string(f.key)]
}

// create adds the series that lookUp has just missed.
func (f *family) create(values []string) *series {
	s := &series{Labels: slices.Clone(values)}
	if f.bounds != nil {
		s.Buckets = make([]uint64, len(f.bounds)+1)
	}
	f.series[string(f.key)] = s
	return s
}

// labelValue makes text valid and short. A hash keeps long names with one beginning apart.
func labelValue(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	if len(text) <= maxValueBytes {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	suffix := fmt.Sprintf("…%x", sum[:4])
	return strings.ToValidUTF8(text[:maxValueBytes-len(suffix)], "") + suffix
}

// copySeries returns the series as they are now.
func (f *family) copySeries() []series {
	all := make([]series, 0, len(f.series))
	for _, s := range f.series {
		all = append(all, series{Labels: s.Labels, Sum: s.Sum, Buckets: slices.Clone(s.Buckets)})
	}
	return all
}

// restore adds saved series, whatever the limits are now. A label that is new is
// empty in them, which Prometheus takes for the same series; one that is gone is summed over.
func (f *family) restore(saved savedFamily) error {
	values := make([]string, len(f.labels))
	for _, old := range saved.Series {
		for i, label := range f.labels {
			values[i] = ""
			if at := slices.Index(saved.Labels, label); at >= 0 && at < len(old.Labels) {
				values[i] = old.Labels[at]
			}
			f.vocabulary.admit(label, values[i], highestLimit)
		}
		s := f.lookUp(values)
		if s == nil {
			s = f.create(values)
		}
		if len(old.Buckets) != len(s.Buckets) {
			return fmt.Errorf("%s has other buckets", f.name)
		}
		s.Sum += old.Sum
		for i, count := range old.Buckets {
			s.Buckets[i] += count
		}
	}
	return nil
}

func (f *family) metric(s series) prometheus.Metric {
	if f.bounds == nil {
		return prometheus.MustNewConstMetric(f.desc, prometheus.CounterValue, s.Sum/cmp.Or(f.perUnit, 1), s.Labels...)
	}
	var count uint64
	cumulative := make(map[float64]uint64, len(f.bounds))
	for i, bound := range f.bounds {
		count += s.Buckets[i]
		cumulative[bound] = count
	}
	return prometheus.MustNewConstHistogram(f.desc, count+s.Buckets[len(f.bounds)], s.Sum, cumulative, s.Labels...)
}
