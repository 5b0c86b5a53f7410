// Package sse reads and writes server-sent events, and keeps each one's bytes.
//
// It is shared by Hookrail's own packages, and may change in any release.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/hookrail/hookrail/bus"
)

// Event is one server-sent event, with the comments and blank line around it in Raw.
type Event struct {
	Raw  []byte
	Name string
	Data []byte
	// Unterminated marks a last event that no blank line ends, which may have been cut off.
	Unterminated bool
}

// ErrTooLarge ends a stream.
var ErrTooLarge = errors.New("one event passed the limit of 32 MiB")

// Reader reads the events of one connection.
type Reader struct {
	// LastID and Retry are what the server has said of how to reconnect.
	LastID string
	Retry  time.Duration

	lines   *bufio.Scanner
	started bool
	// searched is how much of an unfinished line is known to hold no line break.
	searched int
}

// NewReader returns a reader of r.
func NewReader(r io.Reader) *Reader {
	e := &Reader{lines: bufio.NewScanner(r)}
	e.lines.Buffer(nil, bus.MaxEventBytes)
	e.lines.Split(e.splitLines)
	return e
}

// splitLines keeps the line's end, which is LF, CRLF or CR.
func (e *Reader) splitLines(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	if i := bytes.IndexAny(data[e.searched:], "\r\n"); i >= 0 {
		end = e.searched + i
	}
	switch rest := data[end:]; {
	case len(data) == 0, !atEOF && (len(rest) == 0 || string(rest) == "\r"):
		e.searched = end
		return 0, nil, nil
	case bytes.HasPrefix(rest, []byte("\r\n")):
		end += 2
	case len(rest) > 0:
		end++
	}
	e.searched = 0
	return end, data[:end], nil
}

// Next returns io.EOF after the last event, which need not end with a blank line.
func (e *Reader) Next() (Event, error) {
	var ev Event
	id := e.LastID
	for e.lines.Scan() {
		start := len(ev.Raw)
		if ev.Raw = append(ev.Raw, e.lines.Bytes()...); len(ev.Raw) > bus.MaxEventBytes {
			return Event{}, ErrTooLarge
		}
		line := bytes.TrimRight(ev.Raw[start:], "\r\n")
		if !e.started {
			line, e.started = bytes.TrimPrefix(line, []byte("\ufeff")), true
		}
		if len(line) == 0 {
			e.LastID = id
			return ev, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			ev.Name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.Retry = time.Duration(ms) * time.Millisecond
			}
		case "data":
			if ev.Data == nil {
				ev.Data = value[:len(value):len(value)]
			} else {
				ev.Data = append(append(ev.Data, '\n'), value...)
			}
		}
	}
	switch err := e.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Event{}, ErrTooLarge
	case err != nil:
		return Event{}, err
	case len(ev.Raw) == 0:
		return Event{}, io.EOF
	}
	ev.Unterminated = true
	return ev, nil
}

// Encode writes an event whose data is JSON, or has no line break.
func Encode(name string, data []byte) []byte {
	if bytes.ContainsAny(data, "\r\n") {
		data = bus.Compact(data)
	}
	var out []byte
	if name != "" {
		out = append(append(append(out, "event: "...), name...), '\n')
	}
	return append(append(append(out, "data: "...), data...), "\n\n"...)
}
