package speed

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const inFlight = 64

// load sends 1 KiB events.
type load struct {
	b     *testing.B
	judge judge
	// processes are the ids, by role, of those whose processor time is reported beside the load's own.
	processes map[string]int
	answers   atomic.Int64
}

type measured struct {
	// p50 and p99 are in microseconds.
	rate, p50, p99 float64
	calls          int
}

func (l *load) counted(event []byte) (string, error) {
	rule, err := l.judge(event)
	if err == nil {
		l.answers.Add(1)
	}
	return rule, err
}

func (l *load) run(callers int, duration time.Duration) measured {
	return closedLoop(l.b, callers, duration, func(n int64) error {
		rule, err := l.counted(event(n))
		if rule != "" {
			return fmt.Errorf("%s denied it", rule)
		}
		return err
	})
}

var lastCall atomic.Int64

// closedLoop drives every system: each caller makes its next call once it has an answer. No two calls get the same number.
func closedLoop(b *testing.B, callers int, duration time.Duration, call func(n int64) error) measured {
	latencies := make([][]float64, callers)
	var done sync.WaitGroup
	start := time.Now()
	for i := range callers {
		done.Go(func() {
			for sent := time.Now(); sent.Sub(start) < duration; {
				if err := call(lastCall.Add(1)); err != nil {
					assert.NoError(b, err)
					return
				}
				answered := time.Now()
				latencies[i], sent = append(latencies[i], float64(answered.Sub(sent))/1e3), answered
			}
		})
	}
	done.Wait()
	elapsed := time.Since(start)
	all := slices.Concat(latencies...)
	slices.Sort(all)
	require.NotEmpty(b, all)
	return measured{float64(len(all)) / elapsed.Seconds(), all[len(all)/2], all[len(all)*99/100], len(all)}
}
