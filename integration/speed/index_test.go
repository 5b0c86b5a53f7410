package speed

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

// BenchmarkIndex compares a worker's rate beside a consumer that keeps the index, and beside one that may not.
// All share this machine's processors, so the loss includes the consumer's own work.
func BenchmarkIndex(b *testing.B) {
	const users = `no_auth_user: with
authorization {users: [{user: with}, {user: without, password: p, permissions: {publish: {deny: ["$JS.API.STREAM.INFO.HOOKRAIL_INDEX"]}}}]}`
	var ratios []float64
	for round := range *rounds {
		rates := map[string]float64{}
		for turn := range 2 {
			user := []string{"with", "without"}[(round+turn)%2]
			b.Run(user, func(b *testing.B) {
				server := rig.StartNATS(b, "-c", rig.WriteFile(b, "nats.conf", users))
				d, url := &deployment{b: b, server: server, conn: rig.Connect(b, server.URL)}, server.URL
				if user == "without" {
					url = strings.Replace(url, "//", "//without:p@", 1)
				}
				worker, consumer := d.addWorker(tenRules), rig.Start(b, nil, rig.Hookrail(b), "consume", "--nats", url)
				consumer.Await("msg=ready")
				l := &load{b: b, judge: hookrailJudge(d.conn)}
				processes := map[string]int{"server": server.PID(), "worker": worker.PID(), "consumer": consumer.PID()}
				l.run(inFlight, *measure/3)
				before, answered := cpuSeconds(b, processes), l.answers.Load()
				// The index is updated every two seconds, so this takes in whole turns of it.
				rates[user] = l.run(inFlight, *measure*4/3).rate
				for role, after := range cpuSeconds(b, processes) {
					b.ReportMetric((after-before[role])*1e6/float64(l.answers.Load()-answered), "µs-"+role)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(rates[user], "calls/s")
				if user == "with" {
					rig.AwaitIndex(b, server.URL)
				}
			})
		}
		ratios = append(ratios, rates["with"]/rates["without"])
	}
	fmt.Printf("With the index, the rate is %.1f%% of that without (the median of %.3f).\n", 100*median(ratios), ratios)
}
