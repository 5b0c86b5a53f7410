package observers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	fileBatch   = 1024
	recordStart = `{"specversion":"1.0","id":"`
	// No NATS message is larger, so a longer line is not a record.
	maxLineBytes = 64 << 20
)

// FileConfig holds the settings of a file observer.
type FileConfig struct {
	Path string `yaml:"path" doc:"The JSON Lines file that records are appended to. It and its folder are created if missing."`
}

type file struct{ path string }

// NewFile returns a Sink that appends one line for each record, and syncs before it returns.
func NewFile(config FileConfig) (Sink, error) {
	if strings.TrimSpace(config.Path) == "" {
		return nil, errors.New("path is required")
	}
	path, err := filepath.Abs(config.Path)
	return &file{path}, err
}

func (f *file) BatchSize() int { return fileBatch }

// Deliver opens the file anew each time, so that rotating it needs no signal.
func (f *file) Deliver(_ context.Context, entries []Entry) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o750); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(f.append(out, entries), out.Close())
}

func (f *file) append(out *os.File, entries []Entry) error {
	opened, err := out.Stat()
	if err != nil {
		return err
	}
	if !opened.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be synced", f.path)
	}
	lines, err := mendLastLine(out, opened.Size())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		lines = append(append(lines, entry.JSON...), '\n')
	}
	if _, err := out.Write(lines); err != nil {
		return err
	}
	if err := out.Sync(); err != nil {
		return err
	}
	if opened.Size() == 0 {
		syncFolder(filepath.Dir(f.path))
	}
	// Whatever moved the file may have compressed or removed it before the lines were there.
	if now, err := os.Stat(f.path); err != nil || !os.SameFile(opened, now) {
		return fmt.Errorf("%s was moved during a write", f.path)
	}
	return nil
}

// mendLastLine removes half a record, which was never acknowledged and so comes
// again. Any other text stays, and the result is the line break that it lacks.
func mendLastLine(out *os.File, size int64) ([]byte, error) {
	line, err := unendedLine(out, size)
	if err != nil || len(line) == 0 {
		return nil, err
	}
	isOurs := bytes.HasPrefix(line, []byte(recordStart)) || strings.HasPrefix(recordStart, string(line))
	if isOurs && !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true)) && out.Truncate(size-int64(len(line))) == nil {
		return nil, nil
	}
	return []byte("\n"), nil
}

// unendedLine returns what follows the last line break.
func unendedLine(in *os.File, size int64) ([]byte, error) {
	for length := min(1, size); ; length = min(length*8, size) {
		end := make([]byte, length)
		if _, err := in.ReadAt(end, size-length); err != nil {
			return nil, err
		}
		if at := bytes.LastIndexByte(end, '\n'); at >= 0 || length == size || length >= maxLineBytes {
			return end[at+1:], nil
		}
	}
}

// syncFolder makes a new file's name last. Not every system can, Windows for one.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
