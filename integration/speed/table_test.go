package speed

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

var (
	opaBinary = flag.String("opa", "", "the path of OPA; without it, BenchmarkTable installs one")
	soak      = flag.Duration("soak", 10*time.Minute, "how long BenchmarkMemory lasts")
)

// BenchmarkTable sets a 1 KiB event beside OPA and beside the floor.
func BenchmarkTable(b *testing.B) {
	opa := *opaBinary
	if opa == "" {
		opa = installOPA(b)
	}
	inRounds(b, table, func(f figures) {
		step := func(name string, run func(*testing.B, figures)) { b.Run(name, func(b *testing.B) { run(b, f) }) }
		step("opa", func(b *testing.B, f figures) { measureOPA(b, f, opa) })
		step("floor", measureFloor)
		step("hookrail", measureHookrail)
		step("thousand", func(b *testing.B, f figures) { measureChain(b, f, "thousand", thousandRules()) })
		step("strict", func(b *testing.B, f figures) { measureChain(b, f, "strict", tenRules+"audit: {mode: strict}\n") })
		step("large", measureLargePrompts)
		step("scaling", measureScaling)
	})
}

func (l *load) measureInto(f figures, name string) {
	l.run(inFlight, *measure/3)
	busy := f.withCPU(l.b, name, l.processes, func() measured { return l.run(inFlight, *measure) })
	alone := l.run(1, *measure/3)
	f[name+" rate"], f[name+" p99 µs"], f[name+" alone p50 µs"] = busy.rate, busy.p99, alone.p50
	l.b.ReportMetric(0, "ns/op")
	l.b.ReportMetric(busy.rate, "calls/s")
	l.b.ReportMetric(alone.p50, "µs-alone")
}

func measureOPA(b *testing.B, f figures, binary string) {
	judge, decisions := startOPA(b, binary)
	l := &load{b: b, judge: judge}
	requireRightVerdicts(b, l.counted)
	l.measureInto(f, "opa")
	logged, err := os.ReadFile(decisions)
	require.NoError(b, err)
	require.EqualValues(b, l.answers.Load(), strings.Count(string(logged), `"decision_id"`))
}

func measureFloor(b *testing.B, f figures) {
	d := deploy(b)
	_, err := d.jetStream().CreateStream(b.Context(), jetstream.StreamConfig{Name: "floorlog", Storage: jetstream.FileStorage})
	require.NoError(b, err)
	l := &load{b: b, judge: echoJudge(d.conn, "floor"), processes: map[string]int{"server": d.server.PID(), "worker": d.addResponder().PID()}}
	l.measureInto(f, "floor")
	d.requireStored("floorlog", l.answers.Load())
}

func measureChain(b *testing.B, f figures, name, configText string) (*deployment, int64) {
	d := deploy(b)
	worker := d.addWorker(configText)
	l := &load{b: b, judge: hookrailJudge(d.conn), processes: map[string]int{"server": d.server.PID(), "worker": worker.PID()}}
	requireRightVerdicts(b, l.counted)
	l.measureInto(f, name)
	f[name+" peak MiB"] = worker.MemoryMiB("VmHWM")
	d.requireStored(bus.AuditStream, l.answers.Load())
	return d, l.answers.Load()
}

// measureHookrail goes on to time the metrics consumer, from its start, over the records that the load left.
func measureHookrail(b *testing.B, f figures) {
	d, records := measureChain(b, f, "hookrail", tenRules)
	address, start := "127.0.0.1:"+rig.FreePort(b), time.Now()
	rig.Start(b, nil, rig.Hookrail(b), "consume", "--nats", d.server.URL, "--http", address).Await("msg=ready")
	series := regexp.MustCompile(`(?m)^hookrail_decisions_total\{.*\} (\S+)$`)
	for counted := 0.0; int64(counted) != records; time.Sleep(50 * time.Millisecond) {
		require.Less(b, time.Since(start), rig.Timeout, "the consumer counted %.0f of %d", counted, records)
		counted = 0
		for _, found := range series.FindAllStringSubmatch(scrape(b, "http://"+address), -1) {
			value, err := strconv.ParseFloat(found[1], 64)
			require.NoError(b, err)
			counted += value
		}
	}
	f["consumer rate"] = float64(records) / time.Since(start).Seconds()
}

func measureLargePrompts(b *testing.B, f figures) {
	d := deploy(b)
	d.addResponder()
	client, err := agentclient.New(d.conn, agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(b, err)
	medianMS := func(times int, call func()) float64 {
		took := make([]float64, times)
		for i := range took {
			start := time.Now()
			call()
			took[i] = time.Since(start).Seconds() * 1000
		}
		return median(took)
	}
	echo, body := echoJudge(d.conn, "echo"), largePrompt(1<<20)
	f["echo 1 MiB ms"] = medianMS(61, func() {
		_, err := echo(body)
		require.NoError(b, err)
	})
	for _, mib := range []int{1, 10} {
		worker := d.addWorker(tenRules)
		idle, body := worker.MemoryMiB("VmRSS"), largePrompt(mib<<20)
		f[fmt.Sprintf("redact %d MiB ms", mib)] = medianMS(1+60/mib, func() {
			model := client.DecideRaw(b.Context(), "acme", "bot", bus.BeforeModel, body).Changes.Model
			require.Contains(b, string(model[max(0, len(model)-40):]), "Write to [REDACTED]")
		})
		f[fmt.Sprintf("redact %d MiB grows MiB", mib)] = worker.MemoryMiB("VmHWM") - idle
		require.Zero(b, worker.Stop())
	}
	b.ReportMetric(f["echo 1 MiB ms"], "ms-echo")
	b.ReportMetric(f["redact 1 MiB ms"], "ms-1MiB")
	b.ReportMetric(f["redact 10 MiB ms"], "ms-10MiB")
}

func measureScaling(b *testing.B, f figures) {
	d := deploy(b)
	d.addResponder()
	l := &load{b: b, judge: hookrailJudge(d.conn)}
	for _, workers := range []int{1, 4} {
		for len(d.workers) < workers {
			d.addWorker("hooks: [{name: slow, type: remote, with: {subject: slow}}]", "--concurrency", "16")
		}
		f[fmt.Sprintf("%d slow workers rate", workers)] = l.run(2*inFlight, *measure).rate
	}
	d.requireStored(bus.AuditStream, l.answers.Load())
}

var table = []row{
	{"1 KiB events a second, against OPA", "hookrail rate", "opa rate", 5, false},
	{"1 KiB events a second, against the floor", "hookrail rate", "floor rate", 0.65, false},
	{"With `audit.mode: strict`, against OPA", "strict rate", "opa rate", 2.5, false},
	{"p99, 64 in flight, against OPA", "hookrail p99 µs", "opa p99 µs", 0.25, true},
	{"p50, one in flight, against the floor", "hookrail alone p50 µs", "floor alone p50 µs", 1.25, true},
	{"The same against OPA", "hookrail alone p50 µs", "opa alone p50 µs", 1, true},
	{"1,000 more rules, each for another tool, against ten", "thousand rate", "hookrail rate", 0.9, false},
	{"A 1 MiB prompt through `redact`, against a bare echo", "redact 1 MiB ms", "echo 1 MiB ms", 5, true},
	{"10 MiB against 1 MiB, time", "redact 10 MiB ms", "redact 1 MiB ms", 12, true},
	{"10 MiB against 1 MiB, memory", "redact 10 MiB grows MiB", "redact 1 MiB grows MiB", 12, true},
	{"A hook that waits 20 ms: four workers against one", "4 slow workers rate", "1 slow workers rate", 3.6, false},
	{"The metrics consumer's rate against a worker's", "consumer rate", "hookrail rate", 1, false},
}

// BenchmarkMemory keeps a worker under the table's load, and prints its resident memory ten times.
func BenchmarkMemory(b *testing.B) {
	d := deploy(b)
	worker := d.addWorker(tenRules)
	l := &load{b: b, judge: hookrailJudge(d.conn)}
	for tenth := range 10 {
		rate := l.run(inFlight, *soak/10).rate
		fmt.Printf("%8s  %6.0f a second  %5.1f MiB resident, of which %4.1f MiB is not the binary; the server has %.0f MiB\n", *soak/10*time.Duration(tenth+1), rate,
			worker.MemoryMiB("VmRSS"), worker.MemoryMiB("RssAnon"), d.server.MemoryMiB("VmRSS"))
	}
	d.requireStored(bus.AuditStream, l.answers.Load())
	b.ReportMetric(worker.MemoryMiB("VmHWM"), "peak-MiB")
}
