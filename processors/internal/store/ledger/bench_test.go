package ledger

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

// BenchmarkReserve is the ledger alone: one key, two workers and 64 callers.
func BenchmarkReserve(b *testing.B) {
	f, budget := newFleet(b), tokenBudget(maxAmount)
	stores := [...]*Ledger{f.worker(), f.worker()}
	var next atomic.Int64
	var callers sync.WaitGroup
	b.ResetTimer()
	for range 64 {
		callers.Go(func() {
			for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
				_, refusal, err := stores[i%2].Reserve(b.Context(), before(strconv.FormatInt(i, 10)), claim(budget, 300))
				assert.NoError(b, err)
				assert.Nil(b, refusal)
			}
		})
	}
	callers.Wait()
}
