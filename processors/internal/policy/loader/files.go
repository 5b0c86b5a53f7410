package loader

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

const (
	watchEvery = 200 * time.Millisecond
	// With more files or bytes than this, each file is read less often, so that watching costs little.
	filesPerWatch = 50
	bytesPerWatch = 256 << 10
)

// files is what one load has read, by path. A file is read once, so that a load sees one version of it.
type files map[string]reading

type reading struct {
	text []byte
	err  error
}

func (f files) read(path string) ([]byte, error) {
	r, known := f[path]
	if !known {
		r.text, r.err = strictyaml.ReadFile(path)
		f[path] = r
	}
	return r.text, r.err
}

func (f files) again() files {
	now := files{}
	for path := range f {
		_, _ = now.read(path) // The error is part of the reading.
	}
	return now
}

func (f files) watchInterval() time.Duration {
	size := 0
	for _, r := range f {
		size += len(r.text)
	}
	return watchEvery * time.Duration(1+len(f)/filesPerWatch+size/bytesPerWatch)
}

func (f files) equals(other files) bool {
	return maps.EqualFunc(f, other, func(a, b reading) bool { return (a.err == nil) == (b.err == nil) && bytes.Equal(a.text, b.text) })
}

// Load reads a configuration file. Each error starts with the file and the line.
func Load(path string, options Options) (*Config, error) { return loadFile(path, files{}, options) }

func loadFile(path string, read files, options Options) (*Config, error) {
	text, err := read.read(path)
	if err != nil {
		return nil, err
	}
	loaded, err := parse(path, text, read, options)
	if err == nil {
		loaded.path = path
	}
	return loaded, err
}

// Open loads a file or, with none, the text. With neither, the chain is redact alone.
func Open(file, text string, options Options) (*Config, error) {
	if file != "" {
		return Load(file, options)
	}
	return Parse("configuration", []byte(cmp.Or(text, defaultText)), options)
}

// Parse is Load for a configuration in memory. The name is for errors, and its folder is where included files are.
func Parse(name string, text []byte, options Options) (*Config, error) {
	return parse(name, text, files{}, options)
}

// Watch calls changed, until ctx ends, each time the file that loaded came from, or one that
// it names, has new content: with the new configuration, or with the reason why it is refused.
// It returns at once for a configuration that did not come from a file.
//
// It reads the files rather than wait for notifications, which do not follow a file
// that an editor replaces or a Kubernetes ConfigMap swaps behind a link. Content
// counts once two reads in a row agree, so that a file half written is passed over.
func Watch(ctx context.Context, loaded *Config, changed func(*Config, error)) {
	if loaded.path == "" {
		return
	}
	for reported, previous := loaded.files, loaded.files; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reported.watchInterval()):
		}
		now := reported.again()
		if now.equals(previous) && !now.equals(reported) {
			// The load adds the files that it newly names, so that mending one of them is seen too.
			reported = maps.Clone(now)
			next, err := loadFile(loaded.path, reported, loaded.options)
			if changed(next, err); err == nil {
				reported = next.files
			}
		}
		previous = now
	}
}
