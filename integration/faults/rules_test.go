//go:build e2e

package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
)

const (
	budgetLimit = 10
	memoryLimit = 3
	backlog     = 20_000
	// schedulingSlack is how late a busy machine may wake a caller whose deadline has passed.
	schedulingSlack = 3 * time.Second
)

var (
	sharedHooks = fmt.Sprintf(`
  - {name: pii, type: redact}
  - {name: no-formatting, type: deny, tools: [format_disk], with: {reason: Never.}}
  - {name: quota, type: budget, tools: [spend], with: {unit: calls, limit: %d, per: run.user}}
`, budgetLimit)
	statefulHooks = fmt.Sprintf(`
  - {name: refunds, type: approval, tools: [refund]}
  - {name: payments, type: approval, tools: [pay], with: {once: true}}
  - {name: resets, type: remember, tools: [reset], with: {per: run.user}}
  - {name: too-many-resets, type: deny, tools: [reset], when: 'times("resets") > %d'}
  - {name: secrets, type: remember, tools: [read_secret]}
  - {name: no-leaks, type: deny, tools: [send], when: 'remembered("secrets")'}
`, memoryLimit)
	// The release cannot load remember or once, so it denies the calls that need them.
	releasedHooks = `
  - {name: refunds, type: approval, tools: [refund]}
  - {name: needs-upgrade, type: deny, tools: [pay, reset, read_secret, send]}
`
)

func configuration(mode, hooks string) string {
	return fmt.Sprintf("audit: {mode: %s, backlog: %d}\nhooks:%s%s", mode, backlog, sharedHooks, hooks)
}

// rule is a promise of the chain: of the calls that come under it with one key, at most limit go on.
type rule struct {
	name  string
	limit int
}

var (
	denyRule       = &rule{"a forbidden tool", 0}
	redactRule     = &rule{"an unmasked result", 0}
	streamRule     = &rule{"an unmasked or damaged stream", 0}
	budgetRule     = &rule{"a budget", budgetLimit}
	capRule        = &rule{"a cap in memory", memoryLimit}
	leakRule       = &rule{"a call that memory forbids", 0}
	unapprovedRule = &rule{"a call with no approval", 0}
	onceRule       = &rule{"an approval with once", 1}
	replayRule     = &rule{"an approval that is not marked as replayed", 1}

	allRules = []*rule{denyRule, redactRule, streamRule, budgetRule, capRule, leakRule, unapprovedRule, onceRule, replayRule}
)

func assertNone(t *testing.T, what string, ids []string) {
	t.Helper()
	assert.Zero(t, len(ids), "%s, such as %v", what, ids[:min(len(ids), 10)])
}

// tally is what became of the calls under one rule.
type tally struct {
	answered, most int
	counts         map[string]int
}

func tallyRule(calls []exchange, r *rule) tally {
	sum := tally{counts: map[string]int{}}
	for i := range calls {
		c := &calls[i]
		if c.rule != r {
			continue
		}
		if !c.code.Transient() {
			sum.answered++
		}
		if c.counts {
			sum.counts[c.key]++
			sum.most = max(sum.most, sum.counts[c.key])
		}
	}
	return sum
}

// tested is true if calls have met the rule, and some key has reached its limit.
func (sum tally) tested(r *rule) bool { return sum.answered > 0 && sum.most >= r.limit }

func checkRules(t *testing.T, calls []exchange, rules ...*rule) {
	for _, r := range rules {
		sum := tallyRule(calls, r)
		var passed []string
		for key, count := range sum.counts {
			if count > r.limit {
				passed = append(passed, fmt.Sprintf("%s: %d", key, count))
			}
		}
		t.Logf("%s: %d calls answered; at most %d may go on under a key, and the most was %d", r.name, sum.answered, r.limit, sum.most)
		assertNone(t, "too many calls went on past "+r.name, passed)
		assert.True(t, sum.tested(r), "the run never put %s to the test", r.name)
	}
}

func checkAnswers(t *testing.T, calls []exchange) {
	var late, mixedUp []string
	answers := map[string]int{}
	var longest time.Duration
	for _, c := range calls {
		answers[strings.TrimSpace(string(c.verdict)+" "+string(c.code))]++
		// A stream is several decisions.
		if c.rule != streamRule {
			if longest = max(longest, c.took); c.took > callTimeout+schedulingSlack {
				late = append(late, c.callID)
			}
		}
		if c.mixedUp {
			mixedUp = append(mixedUp, c.callID)
		}
	}
	t.Logf("answers: %v; the longest took %s of %s", answers, longest.Round(time.Millisecond), callTimeout)
	assertNone(t, "calls outlived their deadline", late)
	assertNone(t, "calls got another's answer", mixedUp)
}

// clientCounts is what went on through one language's client.
type clientCounts struct{ calls, live, held int }

func (c clientCounts) tookPart() bool { return c.calls > 0 && c.live > 0 }

func countClients(calls []exchange) (inGo, inPython clientCounts) {
	for i := range calls {
		c, counts := &calls[i], &inGo
		if c.python {
			counts = &inPython
		}
		switch {
		case c.verdict != bus.Continue:
		case c.rule != streamRule:
			counts.calls++
		case c.live:
			counts.live++
		default:
			counts.held++
		}
	}
	return inGo, inPython
}
