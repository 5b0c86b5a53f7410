package restore_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/scenarios/corpus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestAChainOfMaskTokenizeAndRestoreStreamsLive(t *testing.T) {
	client := hooktest.Serve(t, `
hooks:
  - {name: secrets, type: redact, with: {detect: [secrets], patterns: ['EMP-\d+']}}
  - {name: hide, type: redact, with: {action: tokenize, detect: [pii]}}
  - {name: reply, type: restore, points: [after_model]}
`).NewClient(agentclient.Options{})
	ctx, random := agentclient.WithRun(t.Context(), bus.Run{Session: "s"}), rand.New(rand.NewPCG(1, 2))
	call := agentclient.ModelCall{Model: bus.Model{Name: "m", Prompt: bus.String("bo@example.org")}}
	for range 20 {
		var released string
		result, err := client.CallModel(ctx, call, func(ctx context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
			reply, text := "To "+bus.Text(model.Prompt)+" of EMP-12: "+corpus.Mix(random, 8), agentclient.NewText(ctx)
			pieces := corpus.Cut(random, reply, 9)
			for i, piece := range pieces {
				out, err := text.Next(ctx, piece, i == len(pieces)-1)
				require.NoError(t, err)
				released += out
			}
			assert.Equal(t, bus.StreamLive, text.Mode())
			return bus.String(reply), nil, nil
		})
		require.NoError(t, err)
		assert.Equal(t, bus.Text(result.Output), released)
		assert.Contains(t, released, "To bo@example.org of [REDACTED]: ")
	}
}
