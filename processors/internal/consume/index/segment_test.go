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

func requireReadToTheEnd(t require.TestingT, facts []byte) {
	s := Segment{Last: SegmentLength, facts: facts}
	require.LessOrEqual(t, len(s.Find(NewMatcher(Filter{}))), len(facts))
}

func TestAnyBytesAreReadToTheirEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { requireReadToTheEnd(t, rapid.SliceOf(rapid.Byte()).Draw(t, "facts")) })
}

func FuzzSegment(f *testing.F) {
	encoder := newEncoder()
	encoder.fact(&Fact{Seq: 1, Kind: Record, Tenant: "acme", Hooks: []HookRun{{Name: "pii"}}, Fields: []Field{{"team", "acme"}}})
	f.Add(encoder.data)
	f.Fuzz(func(t *testing.T, facts []byte) { requireReadToTheEnd(t, facts) })
}
