package index

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEveryMemberOfAFactIsStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		facts, encoder := rapid.SliceOfN(rapid.Make[Fact](), 0, 4).Draw(t, "facts"), newEncoder()
		for _, f := range facts {
			encoder.fact(&f)
		}
		decoder := codec{data: decompress(compress(encoder.data))}
		for _, want := range facts {
			got := Fact{Hooks: []HookRun{}, Fields: []Field{}}
			decoder.fact(&got)
			want.Hooks, want.Fields = append([]HookRun{}, want.Hooks...), append([]Field{}, want.Fields...)
			require.Equal(t, want, got)
		}
		require.Empty(t, decoder.data)
	})
}

func TestAnyBytesAreReadToTheirEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Segment{Last: SegmentLength, facts: rapid.SliceOf(rapid.Byte()).Draw(t, "facts")}
		require.LessOrEqual(t, len(s.Find(NewMatcher(Filter{}))), len(s.facts))
	})
}
