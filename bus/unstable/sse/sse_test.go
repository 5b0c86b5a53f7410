package sse_test

import (
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus/unstable/sse"
)

func FuzzReader(f *testing.F) {
	f.Add("\ufeffevent: a\r\ndata: 1\rdata\n\n: note\n\ndata:2\r")
	f.Fuzz(func(t *testing.T, raw string) {
		whole, byBytes := sse.NewReader(strings.NewReader(raw)), sse.NewReader(iotest.OneByteReader(strings.NewReader(raw)))
		var joined strings.Builder
		for {
			a, err := whole.Next()
			b, otherErr := byBytes.Next()
			require.Equal(t, a, b)
			require.Equal(t, err, otherErr)
			if err != nil {
				break
			}
			joined.Write(a.Raw)
		}
		require.Equal(t, raw, joined.String())
	})
}

func TestOnlyAWholeEventMovesTheLastID(t *testing.T) {
	events := sse.NewReader(strings.NewReader("id: 1\nretry: 250\ndata: a\ndata: b\n\nid: 2\ndata: c"))
	first, err := events.Next()
	require.NoError(t, err)
	assert.Equal(t, "a\nb", string(first.Data))
	assert.False(t, first.Unterminated)
	last, err := events.Next()
	require.NoError(t, err)
	assert.True(t, last.Unterminated)
	assert.Equal(t, "1", events.LastID)
	assert.Equal(t, 250*time.Millisecond, events.Retry)
}
