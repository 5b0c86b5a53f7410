package budget_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestAnAmountIsExactAndAFailedCallIsGivenBack(t *testing.T) {
	s := hooktest.Serve(t, "hooks: [{name: refunds, type: budget, with: {unit: amount, amount: tool.args.amount, limit: 0.3}}]")
	refund := func(id, args string) bus.Decision {
		return s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, Data: bus.Data{CallID: id, Tool: bus.Tool{Name: "refund", Args: bus.JSON(args)}}})
	}
	for _, args := range []string{`{}`, `{"amount":-0.1}`, `{"amount":"0.1"}`, `{"amount":null}`, `{"amount":0.0000001}`, `{"amount":1e300}`} {
		assert.Equal(t, bus.CodeHookError, refund("bad", args).Code, args)
	}
	for id, amount := range map[string]string{"a": "0.1", "b": "1e-1", "c": "0.10"} {
		assert.Equal(t, bus.Continue, refund(id, `{"amount":`+amount+`}`).Verdict)
	}
	assert.Equal(t, bus.Continue, refund("free", `{"amount":0}`).Verdict)
	assert.Contains(t, refund("d", `{"amount":0.000001}`).Reason, "has 0 of 0.3 left, and this call needs 0.000001.")
	for id, result := range map[string]bus.Result{"a": {Error: "declined"}, "b": {Usage: &bus.Usage{InputTokens: 9}}} {
		s.Client.Decide(t.Context(), &bus.Event{Point: bus.AfterTool, Data: bus.Data{CallID: id, Tool: bus.Tool{Name: "refund"}, Result: result}})
	}
	awaitUse(t, s, "refunds/=0.2")
}
