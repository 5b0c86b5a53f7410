package security

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

func TestTheShippedUsersKeepAndReadTheIndex(t *testing.T) {
	t.Parallel()
	s := rig.StartSecured(t, rig.Deploy("nats/single-account.conf"))
	s.Run("setup", "setup", "--replicas", "3")
	s.Start("consumer", "consume")
	worker, err := bus.JetStream(s.Connect(t, "worker"))
	require.NoError(t, err)
	for i := range 4100 {
		r := bus.Record{Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Run: bus.Run{ID: fmt.Sprint("r-", i)}, Worker: "w", Seq: int64(i + 1)}
		if i%500 == 499 || i == 4099 {
			_, err = worker.Publish(t.Context(), r.Subject(), r.Encode())
		} else {
			err = worker.Conn().Publish(r.Subject(), r.Encode())
		}
		require.NoError(t, err)
	}
	for _, user := range []string{"auditor", "gateway"} {
		js, err := bus.JetStream(s.Connect(t, user))
		require.NoError(t, err)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			before := js.Conn().Stats().InMsgs
			page, err := audit.ReadPage(t.Context(), js, audit.PageQuery{Filter: audit.Filter{Run: "r-7"}})
			require.NoError(c, err)
			assert.Len(c, page.Entries, 1)
			assert.Less(c, js.Conn().Stats().InMsgs-before, uint64(50))
		}, rig.Timeout, time.Second)
	}
	for _, server := range s.Cluster {
		assert.NotContains(t, server.Output(), "Violation")
	}
}
