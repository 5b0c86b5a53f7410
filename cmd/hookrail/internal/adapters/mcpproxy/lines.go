package mcpproxy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/hookrail/hookrail/bus"
)

const (
	maxMessageBytes = bus.MaxEventBytes
	edgeBytes       = 256
)

var errTooLarge = errors.New("the message is over the limit of 32 MiB")

// edges returns the start and the end of a long text.
func edges(text []byte) []byte {
	if len(text) <= 2*edgeBytes {
		return text
	}
	return slices.Concat(text[:edgeBytes], text[len(text)-edgeBytes:])
}

// readLines calls each for every line, without its ending, until the input ends
// or each returns false. Of a line past the limit it gives the edges and errTooLarge.
func readLines(input io.Reader, each func(line []byte, err error) bool) {
	reader := bufio.NewReaderSize(input, 64<<10)
	var line []byte
	var fault error
	for {
		piece, err := reader.ReadSlice('\n')
		if line = append(line, piece...); fault != nil || len(line) > maxMessageBytes {
			line, fault = edges(line), errTooLarge
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(line) == 0 || !each(bytes.TrimRight(bytes.TrimLeft(line, "\ufeff"), "\r\n"), fault) || err != nil {
			return
		}
		line, fault = nil, nil
	}
}

// lineWriter writes whole messages, one to a line.
type lineWriter struct {
	mu     sync.Mutex
	output io.Writer
}

// write takes valid JSON, where a line break can only be white space. It becomes
// a space: Python ends a line at a lone CR, and would find a message within a message.
func (w *lineWriter) write(message []byte) error {
	line := append(make([]byte, 0, len(message)+1), message...)
	for i, c := range line {
		if c == '\r' || c == '\n' {
			line[i] = ' '
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.output.Write(append(line, '\n'))
	return err
}
