package speed

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

var (
	rounds  = flag.Int("rounds", 5, "how many times each system is measured, in turn")
	measure = flag.Duration("measure", 2*time.Second, "how long each measurement lasts")
)

// figures holds one round's measurements by name.
type figures map[string]float64

// row is a ratio and its target, which is a least value unless atMost.
type row struct {
	measure, of, to string
	target          float64
	atMost          bool
}

// inRounds prints the median and the range of each ratio. The machine's speed drifts, so a ratio is only ever taken within one round.
func inRounds(b *testing.B, table []row, round func(figures)) {
	all := make([]figures, *rounds)
	for i := range all {
		all[i] = figures{}
		round(all[i])
	}
	if !b.Failed() {
		printTable(table, all)
	}
}

// withCPU notes the processor time that a call takes in this process and in others, whose ids are given by role.
func (f figures) withCPU(b *testing.B, name string, processes map[string]int, run func() measured) measured {
	all := map[string]int{"load": os.Getpid()}
	maps.Copy(all, processes)
	before := map[string]float64{}
	for role, pid := range all {
		before[role] = rig.CPUSeconds(b, pid)
	}
	m := run()
	for role, pid := range all {
		f[name+" CPU µs, "+role] = (rig.CPUSeconds(b, pid) - before[role]) * 1e6 / float64(m.calls)
	}
	return m
}

func printTable(table []row, all []figures) {
	over := func(value func(figures) float64) (values []float64) {
		for _, f := range all {
			values = append(values, value(f))
		}
		return values
	}
	fmt.Println("\n| Measure | Target | Median | Range | Met |\n|---|---|---|---|---|")
	for _, r := range table {
		if all[0][r.of] == 0 || all[0][r.to] == 0 {
			continue
		}
		ratios := over(func(f figures) float64 { return f[r.of] / f[r.to] })
		bound, met := "≥", median(ratios) >= r.target
		if r.atMost {
			bound, met = "≤", median(ratios) <= r.target
		}
		fmt.Printf("| %s | %s %g | %.3g | %.3g to %.3g | %s |\n", r.measure, bound, r.target,
			median(ratios), slices.Min(ratios), slices.Max(ratios), map[bool]string{true: "yes", false: "no"}[met])
	}
	fmt.Println("\nMedians of the figures behind it:")
	for _, name := range slices.Sorted(maps.Keys(all[0])) {
		fmt.Printf("  %-48s %10.1f\n", name, median(over(func(f figures) float64 { return f[name] })))
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
