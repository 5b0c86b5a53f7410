// Package install adds the hook to a coding agent's settings, and takes it out.
// It changes nothing else in the file: not its comments, order or layout.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
)

const maxFileBytes = 8 << 20

// Hook is the command that a host is to run.
type Hook struct {
	Host *hosts.Host
	// Program is the hookrail binary, and Flags follow "hook HOST".
	Program string
	Flags   []string
	// Deadline is the longest that the command takes. The host is told to wait longer.
	Deadline time.Duration
}

// Change is a settings file as it is, and as it would be.
type Change struct {
	// Path is where the file really is, past any symbolic link.
	Path          string
	Before, After []byte
	// Warnings name what in the file would keep the host from running the hook.
	Warnings []string
}

// Add returns the change that leaves hook in the file once, in place of any earlier one.
func Add(path string, hook Hook) (Change, error) { return plan(path, hook, (*settings).add) }

// Remove returns the change that takes the hook out of the file, whatever its flags.
func Remove(path string, hook Hook) (Change, error) { return plan(path, hook, (*settings).remove) }

func plan(path string, hook Hook, edit func(*settings) error) (Change, error) {
	target, err := followLinks(path)
	if err != nil {
		return Change{}, err
	}
	before, err := readFile(target)
	if err != nil {
		return Change{}, err
	}
	doc, err := parseDocument(before)
	if err != nil {
		return Change{}, fmt.Errorf("%s: %w", path, err)
	}
	s := &settings{document: doc, format: hook.Host.Settings, hook: hook}
	unchanged := doc.bytes()
	if err := edit(s); err != nil {
		return Change{}, fmt.Errorf("%s: %w", path, err)
	}
	change := Change{Path: target, Before: before, After: doc.bytes(), Warnings: s.warnings}
	if bytes.Equal(change.After, unchanged) {
		change.After = before
	}
	return change, nil
}

// IsEmpty reports whether the file is already as it should be.
func (c Change) IsEmpty() bool { return bytes.Equal(c.Before, c.After) }

// Apply replaces the file in one step, and keeps its mode.
func (c Change) Apply() error {
	if c.IsEmpty() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o700); err != nil {
		return err
	}
	// A running host writes its own settings too.
	if now, err := readFile(c.Path); err != nil || !bytes.Equal(now, c.Before) {
		return errors.Join(err, fmt.Errorf("%s changed meanwhile; run the command again", c.Path))
	}
	return atomic.WriteFile(c.Path, bytes.NewReader(c.After))
}

// readFile returns nothing for a file that is not there yet.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return nil, fmt.Errorf("%s is not a plain file of at most 8 MiB", path)
	}
	return os.ReadFile(path)
}

// followLinks also follows a link to a file that is not there yet.
func followLinks(path string) (string, error) {
	for range 40 {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // Not a link.
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return "", fmt.Errorf("%s is a loop of symbolic links", path)
}
