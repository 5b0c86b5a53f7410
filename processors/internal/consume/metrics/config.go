package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	defaultMaxValues   = 1000
	defaultMaxSeries   = 5000
	defaultRetryWindow = 1_000_000

	maxExtraLabels = 8
	highestLimit   = 100_000
	widestWindow   = 20_000_000

	fieldPrefix = "fields."
)

// Config says how the metrics are labelled and bounded. The zero value gives the defaults.
type Config struct {
	Labels      []string `yaml:"labels" doc:"More labels for decisions, calls and tokens: members of run such as user, or fields.NAME for one of audit.fields."`
	MaxValues   int      `yaml:"max_values" doc:"The most values of one label. Later ones count as (other). Default: 1000."`
	MaxSeries   int      `yaml:"max_series" doc:"The most label combinations of one metric. Later ones count as (other). Default: 5000."`
	RetryWindow int      `yaml:"retry_window" doc:"For how many messages of the stream an after event is remembered, so that its retry counts once. Default: 1000000."`
}

// Check returns an error that names the first setting that is wrong.
func (c Config) Check() error {
	switch {
	case len(c.Labels) > maxExtraLabels:
		return fmt.Errorf("labels lists %d, and the limit is %d", len(c.Labels), maxExtraLabels)
	case c.MaxValues < 0 || c.MaxValues > highestLimit:
		return fmt.Errorf("max_values must be from 1 to %d", highestLimit)
	case c.MaxSeries < 0 || c.MaxSeries > highestLimit:
		return fmt.Errorf("max_series must be from 1 to %d", highestLimit)
	case c.RetryWindow < 0 || c.RetryWindow > widestWindow:
		return fmt.Errorf("retry_window must be from 1 to %d", widestWindow)
	}
	taken := []string{"le", "quantile", "job", "instance"}
	for _, d := range definitions() {
		taken = append(taken, d.labels...)
	}
	for _, source := range c.Labels {
		if err := checkLabel(source, taken); err != nil {
			return fmt.Errorf("the label %q %w", source, err)
		}
		taken = append(taken, labelName(source))
	}
	return nil
}

func checkLabel(source string, taken []string) error {
	name := labelName(source)
	isField := strings.HasPrefix(source, fieldPrefix)
	switch {
	case slices.Contains(taken, name):
		return errors.New("is already in use")
	case !isField && !slices.Contains(runLabels[:], name):
		return fmt.Errorf("must be one of %s, or fields.NAME", strings.Join(runLabels[:], ", "))
	case !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`).MatchString(name):
		return errors.New("needs a name of up to 64 letters, digits and _, starting with a letter")
	}
	return nil
}

func labelName(source string) string {
	if name, isField := strings.CutPrefix(source, fieldPrefix); isField {
		return name
	}
	return strings.TrimPrefix(source, "run.")
}

func (c Config) withDefaults() Config {
	c.MaxValues = cmp.Or(c.MaxValues, defaultMaxValues)
	c.MaxSeries = cmp.Or(c.MaxSeries, defaultMaxSeries)
	c.RetryWindow = cmp.Or(c.RetryWindow, defaultRetryWindow)
	return c
}
