package cli

import (
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
)

// retentionFlags limit the streams, for setup and serve.
type retentionFlags struct {
	maxAge, maxBytes string
	streamMaxBytes   []string
	force            bool
}

func (f *retentionFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.maxAge, "max-age", "", "remove audit records after this `AGE`, such as 36h, 90d or 7y; none keeps them all")
	flags.StringVar(&f.maxBytes, "max-bytes", "", "refuse audit records past this `SIZE`, such as 50GiB; none for no limit")
	flags.StringSliceVar(&f.streamMaxBytes, "stream-max-bytes", nil, "the `[STREAM=]SIZE` of one stream, such as vault=5GiB, or of each but the audit stream; may be repeated")
	flags.BoolVar(&f.force, "force", false, "make a change even if it erases records or leaves the stream full")
}

func (f *retentionFlags) settings() (settings provision.Settings, err error) {
	settings.Force = f.force
	if strings.EqualFold(f.maxAge, "none") {
		settings.MaxAge = new(time.Duration)
	} else if f.maxAge != "" {
		age, err := model.ParseDuration(f.maxAge)
		if err != nil || time.Duration(age) < time.Second {
			return settings, usageErrorf("--max-age must be none, or a second or more, such as 36h, 90d or 7y")
		}
		settings.MaxAge = new(time.Duration(age))
	}
	settings.MaxBytes, err = f.sizes()
	return settings, err
}

func (f *retentionFlags) sizes() (sizes map[string]int64, err error) {
	sizes = map[string]int64{}
	for _, text := range f.streamMaxBytes {
		name, sizeText, named := strings.Cut(text, "=")
		if !named {
			sizeText = text
		}
		size, err := parseSize("--stream-max-bytes", sizeText)
		if err != nil {
			return nil, err
		}
		found := !named
		for _, stream := range provision.Names() {
			// A size for one stream stands, wherever the size for all is given.
			if _, set := sizes[stream]; !named && !set && stream != bus.AuditStream {
				sizes[stream] = size
			} else if named && strings.HasSuffix("_"+stream, "_"+strings.ToUpper(name)) {
				sizes[stream], found = size, true
			}
		}
		if !found {
			return nil, usageErrorf("--stream-max-bytes must name one of %s, or its last word", strings.Join(provision.Names(), ", "))
		}
	}
	if f.maxBytes != "" {
		sizes[bus.AuditStream], err = parseSize("--max-bytes", f.maxBytes)
	}
	return sizes, err
}

// parseSize returns zero for none.
func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// A bare number is more likely a forgotten unit than a stream of a few bytes.
	if !strings.EqualFold(text, "none") && (err != nil || size < 1<<10 || size > math.MaxInt64) {
		return 0, usageErrorf("%s must be none, or 1KiB or more, such as 50GiB", flag)
	}
	return int64(size), nil
}
