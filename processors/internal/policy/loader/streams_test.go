package loader

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func TestTheChainSaysHowAReplyMayStream(t *testing.T) {
	const after = "points: [after_model], "
	for hooks, want := range map[string]bus.StreamMode{
		`{name: a, type: deny}`:                                                      bus.StreamUntouched,
		`{name: a, type: log, when: result.ok}`:                                      bus.StreamUntouched,
		`{name: a, type: redact, points: [before_model]}`:                            bus.StreamUntouched,
		`{name: a, type: deny, ` + after + `models: [other]}`:                        bus.StreamUntouched,
		`{name: a, type: answer, ` + after + `mode: shadow, with: {output: x}}`:      bus.StreamUntouched,
		`{name: a, type: deny, ` + after + `when: 'run.user == "u"'}`:                bus.StreamLive,
		`{name: a, type: deny, ` + after + `when: 'run.user == "u"', durable: true}`: bus.StreamHeld,
		`{name: a, type: deny, ` + after + `when: 'result.output == ""'}`:            bus.StreamHeld,
		`{name: a, type: answer, ` + after + `with: {output: x}}`:                    bus.StreamHeld,
		`{name: a, type: set, with: {result.output: '"x"'}}`:                         bus.StreamHeld,
		`{name: a, type: remote, ` + after + `with: {subject: a.b}}`:                 bus.StreamHeld,
		`{name: a, type: redact, with: {action: deny}}`:                              bus.StreamHeld,
	} {
		loaded, err := Parse("c.yaml", []byte("hooks: ["+hooks+"]"), Options{})
		require.NoError(t, err, hooks)
		event := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m"}}}
		assert.Equal(t, want, loaded.Chain.Run(t.Context(), event).Decision.Stream, hooks)
		assert.Equal(t, want == bus.StreamHeld, loaded.Hooks[0].Stream == bus.StreamHeld, hooks)
	}
}
