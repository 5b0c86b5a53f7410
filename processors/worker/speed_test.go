package worker

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

// BenchmarkDecision is all that a worker computes for one call of the speed comparison, with no NATS.
func BenchmarkDecision(b *testing.B) {
	loaded, err := loader.Load("../../integration/speed/testdata/hookrail.yaml", loader.Options{})
	require.NoError(b, err)
	records, err := recorder.New(loaded.Audit)
	require.NoError(b, err)
	msg := &nats.Msg{Subject: bus.CallSubject("acme", "bot", bus.BeforeTool), Data: []byte(
		`{"specversion":"1.0","id":"e-123456","source":"/bot","type":"io.hookrail.before_tool.v1","data":{"call_id":"c-123456",` +
			`"run":{"id":"r-123456","user":"u-4","role":"support"},"tool":{"name":"update_order","args":{` +
			`"query":"select status, total from orders where id = 123456","command":"git log --oneline -n 123456",` +
			`"path":"/srv/orders/123456.json","url":"https://shop.example/orders/123456","domain":"shop123456.example",` +
			`"amount":149.5,"labels":["delivery","late","refund"],"note":"` +
			strings.Repeat("The customer wrote on 2030-03-14 that parcel 7 of 12 is late, and asks for a refund of 149.50 or a new date. ", 5) + `"}}}}`)}
	for b.Loop() {
		event, err := bus.DecodeEvent(msg)
		if err != nil {
			b.Fatal(err)
		}
		ctx := expr.WithCache(context.Background())
		result := loaded.Chain.Run(ctx, event)
		if result.Decision.Verdict != bus.Continue {
			b.Fatal(result.Decision.Reason)
		}
		result.Decision.Encode(bus.Structured)
		records.Record(ctx, event, result).Encode()
	}
}
