package speed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const address = "bo@example.org"

// mixedTexts returns texts of about size bytes that are prose, code and JSON in turn. They come from Go's
// own distribution, which the detector was not tuned on. Every fourth ends in values to mask.
func mixedTexts(b *testing.B, count, size int) []string {
	root := strings.TrimSpace(rig.Exec(b, nil, "", "go", "env", "GOROOT").Stdout)
	read := func(patterns ...string) string {
		var all []byte
		for _, pattern := range patterns {
			paths, err := filepath.Glob(filepath.Join(root, pattern))
			require.NoError(b, err)
			for _, path := range paths {
				text, err := os.ReadFile(path)
				require.NoError(b, err)
				all = append(all, text...)
			}
		}
		return string(all)
	}
	sources := []string{read("doc/*.html"), read("src/database/sql/*.go"), rig.Exec(b, nil, "", "go", "list", "-json", "std").Stdout}
	texts := make([]string, count)
	for i := range texts {
		source := &sources[i%len(sources)]
		require.Greater(b, len(*source), size)
		texts[i], *source = strings.ToValidUTF8((*source)[:size], ""), (*source)[size:]
		if i%4 == 0 {
			texts[i] += fmt.Sprintf("\nWrite to %s or call 415-555-01%02d.", address, i%100)
		}
	}
	return texts
}

// messages holds texts as JSON strings.
type messages []bus.JSON

func mixedMessages(b *testing.B, count, size int) (m messages) {
	for _, text := range mixedTexts(b, count, size) {
		m = append(m, bus.String(text))
	}
	return m
}

// appendTo appends a list of chat messages. Each starts with n, so that none is remembered from a list with another n.
func (m messages) appendTo(out []byte, n int64) []byte {
	size := 0
	for _, text := range m {
		size += len(text) + 64
	}
	out = append(slices.Grow(out, size+64), '[')
	for i, text := range m {
		out = fmt.Appendf(out, `{"role":"%s","content":"#%d. `, [...]string{"user", "assistant"}[i%2], n)
		out = append(append(out, text[1:]...), "},"...)
	}
	return append(out[:len(out)-1], ']')
}
