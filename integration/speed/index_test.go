package speed

import (
	"strings"
	"testing"
	"time"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

// BenchmarkIndex compares a worker's rate beside a consumer that keeps the index, and beside one that may not.
// All share this machine's processors, so the loss includes the consumer's own work.
func BenchmarkIndex(b *testing.B) {
	const users = `no_auth_user: with
authorization {users: [{user: with}, {user: without, password: p, permissions: {publish: {deny: ["$JS.API.STREAM.INFO.HOOKRAIL_INDEX"]}}}]}`
	table := []row{{measure: "Rate with the index, to without", of: "with rate", to: "without rate", target: 0.97}}
	inRounds(b, table, func(f figures) {
		for _, user := range []string{"with", "without"} {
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
				// The index is updated in turns. One passes before the measurement, which takes in several.
				l.run(inFlight, 2*time.Second)
				f[user+" rate"] = f.withCPU(b, user, processes, func() measured { return l.run(inFlight, 2**measure) }).rate
				if user == "with" {
					rig.AwaitIndex(b, server.URL)
				}
			})
		}
	})
}
