package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	pinsVersion    = 1
	maxPinBytes    = 32 << 20
	pinLockTimeout = 10 * time.Second
)

// Pins holds each tool to the definition that it had when it was first listed.
// The file is read for every list, as several processes may share it.
type Pins struct {
	path   string
	logger *slog.Logger

	mu sync.Mutex
	// accepted, if not nil, has the tools that this process has pinned anew. It does so once for each.
	accepted map[string]bool
}

type pinFile struct {
	Version int            `json:"version"`
	Tools   map[string]pin `json:"tools"`
}

type pin struct {
	Pinned bus.JSON `json:"pinned"`
	// Withheld is the changed definition, for a person to review.
	Withheld bus.JSON `json:"withheld,omitzero"`
}

// OpenPins reads the file at path, or makes it. With accept, it must exist: the definitions that were
// withheld are pinned now, and so is each tool's first definition in this process.
func OpenPins(path string, accept bool, logger *slog.Logger) (*Pins, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if accept && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist, so there is nothing to accept", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	p := &Pins{path: path, logger: logger}
	if accept {
		p.accepted = map[string]bool{}
	}
	return p, p.update(func(tools map[string]pin) {
		for name, tool := range tools {
			if accept && tool.Withheld != nil {
				tools[name] = pin{Pinned: tool.Withheld}
				logger.Info("accepted a changed tool", "tool", name)
			}
		}
	})
}

// admit returns the tools that are as they were pinned, and pins those that are new.
func (p *Pins) admit(listed []bus.JSON) (admitted []bus.JSON, err error) {
	err = p.update(func(tools map[string]pin) {
		for _, text := range listed {
			tool := rawjson.ObjectOf(text)
			name := tool.Text("name")
			if name == "" || cmp.Or(bus.CheckJSON(text), checkSpelling(tool, "name")) != nil {
				p.logger.Warn("withheld a tool whose definition can be read in two ways, or has no name")
				continue
			}
			// No model reads _meta, and servers put changing values in it.
			now := tool.With("_meta", nil).JSON()
			known, isKnown := tools[name]
			if !isKnown || p.accepted != nil && !p.accepted[name] {
				known = pin{Pinned: now}
			}
			if p.accepted != nil {
				p.accepted[name] = true
			}
			if known.Withheld = nil; rawjson.Equal(known.Pinned, now) {
				admitted = append(admitted, text)
			} else {
				known.Withheld = now
				p.logger.Warn("withheld a tool that has changed; review it in the pin file, and then use --pin-accept", "tool", name, "file", p.path)
			}
			tools[name] = known
		}
	})
	return admitted, err
}

var pinFormat = json.JoinOptions(json.Deterministic(true), json.RejectUnknownMembers(true), jsontext.Multiline(true), jsontext.WithIndent("  "),
	jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// update writes only what has changed, so that a file that an administrator has made read-only serves too.
func (p *Pins) update(change func(map[string]pin)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), pinLockTimeout)
	defer cancel()
	lock := flock.New(p.path + ".lock")
	_, unlocked := lock.TryLockContext(ctx, 10*time.Millisecond)
	defer func() { _ = lock.Close() }()
	file, err := p.load()
	if err != nil {
		return err
	}
	before, _ := json.Marshal(file, pinFormat) // It was read just now.
	change(file.Tools)
	after, err := json.Marshal(file, pinFormat)
	switch {
	case err != nil || len(after) > maxPinBytes:
		return errors.New("the tools do not fit the pin file's limit of 32 MiB")
	case bytes.Equal(before, after):
		return nil
	case unlocked != nil:
		return fmt.Errorf("locking the pin file: %w", unlocked)
	}
	return atomic.WriteFile(p.path, bytes.NewReader(append(after, '\n')))
}

func (p *Pins) load() (pinFile, error) {
	empty := pinFile{Version: pinsVersion, Tools: map[string]pin{}}
	source, err := os.Open(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return empty, nil
	} else if err != nil {
		return empty, err
	}
	defer func() { _ = source.Close() }()
	text, err := io.ReadAll(io.LimitReader(source, maxPinBytes+1))
	if text = bytes.TrimLeft(text, "\ufeff \t\r\n"); err != nil || len(text) == 0 {
		return empty, err
	}
	var file pinFile
	if json.Unmarshal(text, &file, pinFormat) != nil || file.Version != pinsVersion || file.Tools == nil {
		return empty, fmt.Errorf("%s is not a pin file of version %d: JSON in UTF-8, of at most 32 MiB", p.path, pinsVersion)
	}
	return file, nil
}

// screen takes changed tools out of a message from the server. It goes by the message's
// shape and not by its id, which a client may match more loosely than the proxy does.
func (s *session) screen(text []byte) []byte {
	message := rawjson.ObjectOf(text)
	result := message.Object("result")
	err := cmp.Or(checkSpelling(message, "result"), checkSpelling(result, "tools"))
	listed := result.Items("tools")
	var admitted []bus.JSON
	if err == nil && len(listed) > 0 {
		admitted, err = s.Pins.admit(listed)
	}
	if err == nil && len(admitted) == len(listed) {
		return text
	}
	// Those that were admitted are learnt again from this answer.
	s.catalog.remove(listed)
	if err != nil {
		s.Logger.Warn("withheld an answer of the MCP server", "error", err)
		return failed(codeInternal, "the server's answer was withheld: "+err.Error()).response(message.NonNull("id"))
	}
	return message.With("result", result.With("tools", rawjson.List(admitted...)).JSON()).JSON()
}
