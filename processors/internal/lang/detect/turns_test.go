package detect

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

func TestARememberedTurnComesOutAsANewOne(t *testing.T) {
	d, random := everything(t), rand.New(rand.NewPCG(9, 10))
	keep := func(_ Kind, value string) string { return value }
	quoting := func(kind Kind, value string) string { return `"` + named(kind, value) + "\n" }
	for range 300 {
		text := spell(corpus.Mix(random, 8), random)
		for range random.IntN(3) {
			text = spell([]string{`[`, `[{"a@example.org":1,"b@example.org":2},`, `[4111111111111111,`}[max(0, random.IntN(6)-3)]+text+"]", random)
		}
		for _, name := range []string{"content", "password", "employee_id"} {
			raw := []byte(`[{"` + name + `":` + text + `}]`)
			for _, replace := range []Replace{keep, redact, quoting} {
				want, _ := d.JSON(raw, replace)
				got, _ := d.Prompt("acme", raw, replace)
				require.Equal(t, string(want), string(got))
			}
		}
	}
	assert.Greater(t, d.turns.cache.findings, 500)
}

func TestTurnsAreRememberedWithinATenant(t *testing.T) {
	d := detector(t, Options{})
	for _, tenant := range []string{"acme", "acme", "other"} {
		d.Prompt(tenant, []byte(`"`+escape(corpus.Prose)+`"`), redact)
	}
	assert.Equal(t, 2, d.turns.cache.recent.Len())
}

func TestCacheIsBounded(t *testing.T) {
	cache := NewCache[int, byte]()
	for i := range 30 {
		cache.Add(i, make([]byte, maxCachedFindings/20))
	}
	assert.Equal(t, maxCachedFindings, cache.findings)
	_, oldest := cache.Get(9)
	_, newer := cache.Get(10)
	assert.False(t, oldest)
	assert.True(t, newer)
}

func TestAPromptFullOfValuesAllocatesLittleForEach(t *testing.T) {
	const values = 100_000
	d, raw := everything(t), []byte(`"`+strings.Repeat("mail bo@example.org now ", values)+`"`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, changed := d.Prompt("acme", raw, redact)
	runtime.ReadMemStats(&after)
	require.True(t, changed)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/values, uint64(400))
}
