package loader

import (
	"bytes"
	"context"
	"time"

	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

const watchEvery = 200 * time.Millisecond

// Watch calls changed, until ctx ends, each time the file that loaded came from
// has new content: with the new configuration, or with the reason why it is refused.
// It returns at once for a configuration that did not come from a file.
//
// It reads the file rather than wait for notifications, which do not follow a file
// that an editor replaces or a Kubernetes ConfigMap swaps behind a link. Content
// counts once two reads in a row agree, so that a file half written is passed over.
func Watch(ctx context.Context, loaded *Config, changed func(*Config, error)) {
	if loaded.path == "" {
		return
	}
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	reported := reading{text: loaded.text}
	previous := reported
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var now reading
		now.text, now.err = strictyaml.ReadFile(loaded.path)
		if now.equals(previous) && !now.equals(reported) {
			if reported = now; now.err != nil {
				changed(nil, now.err)
			} else {
				changed(parseFile(loaded.path, now.text, loaded.options))
			}
		}
		previous = now
	}
}

type reading struct {
	text []byte
	err  error
}

func (r reading) equals(other reading) bool {
	return (r.err == nil) == (other.err == nil) && bytes.Equal(r.text, other.text)
}
