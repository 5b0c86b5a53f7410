//go:build e2e

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

// callers is how many calls serve has in flight at most.
const callers = 96

// oneProcess is serve under load, started again and again on one port and data directory.
type oneProcess struct {
	*rig.Served
	t                  *testing.T
	mode, listen, data string
	load               *load
	// unrecorded counts the answered calls with no record that earlier faults have explained, and verified their problems.
	unrecorded, verified int
}

func TestServeAccountsForEveryCall(t *testing.T) {
	seed, rounds := setting(t, "HOOKRAIL_FAULT_SEED", "1"), setting(t, "HOOKRAIL_FAULT_ROUNDS", "1")
	for _, mode := range []string{"async", "strict"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := &oneProcess{t: t, mode: mode, listen: "127.0.0.1:" + rig.FreePort(t), data: t.TempDir()}
			s.start()
			agents := connectAgents(t, 1, func(string) bus.Connection { return bus.Connection{URL: s.NATS} })
			s.load = startLoad(t, loadOptions{seed: seed, rate: 1000, inFlight: callers, agents: agents, mix: plainMix})
			for range rounds {
				for _, fault := range []func(){s.failWritesForAWhile, s.stopWhileWritesFail, s.kill} {
					s.load.awaitMore(&s.load.allowed, 500)
					fault()
				}
			}
			calls := s.load.stop()
			checkAnswers(t, calls)
			checkRules(t, calls, denyRule, redactRule, budgetRule)
			checkMetrics(t, readHistory(t, rig.Connect(t, s.NATS)), s.HTTP)
			assert.Contains(t, s.get("/metrics"), fmt.Sprintf("\nhookrail_unclean_ends_total %d\n", rounds))
			assert.Regexp(t, `\nhookrail_storage_used_ratio [01]`, s.get("/metrics"))

			require.Zero(t, s.Stop())
			s.start()
			assert.Empty(t, s.newProblems(), "a clean stop leaves nothing to report")
			t.Logf("%d calls; %d answered calls have no record", len(calls), s.unrecorded)
		})
	}
}

func (s *oneProcess) start() {
	s.Served = rig.Serve(s.t, configuration(s.mode, ""), "--listen", s.listen, "--data", s.data, "--drain", "2s")
}

// get returns the status and the body.
func (s *oneProcess) get(path string) string {
	response, err := http.Get(s.HTTP + path)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.Status + "\n" + string(body)
}

// limitFiles makes every write past size fail, as a full disk would.
func (s *oneProcess) limitFiles(size uint64) {
	require.NoError(s.t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func (s *oneProcess) failWrites() {
	s.limitFiles(64 << 10)
	s.load.awaitMore(&s.load.unauditable, callers)
	for _, probe := range []string{"/healthz", "/readyz"} {
		require.Contains(s.t, s.get(probe), http.StatusText(http.StatusServiceUnavailable), probe)
	}
	allowed := s.load.allowed.Load()
	s.load.awaitMore(&s.load.unauditable, 2*callers)
	assert.LessOrEqual(s.t, s.load.allowed.Load()-allowed, int64(callers), "only calls that were under way go on")
}

func (s *oneProcess) failWritesForAWhile() {
	s.failWrites()
	s.limitFiles(unix.RLIM_INFINITY)
	s.load.awaitMore(&s.load.allowed, 200)
	rig.AwaitOK(s.t, s.HTTP+"/healthz")
	missing, _ := s.newlyMissing()
	assert.Empty(s.t, missing, "it stores the records that it held")
	assert.Empty(s.t, s.newProblems())
}

// stopWhileWritesFail goes on until a record is lost. If the ledger's write fails first, there may be none on its way.
func (s *oneProcess) stopWhileWritesFail() {
	for attempt := 1; s.stopOnceWhileWritesFail() == 0; attempt++ {
		require.Less(s.t, attempt, 10, "no stop lost a record")
		s.load.awaitMore(&s.load.allowed, 500)
	}
}

func (s *oneProcess) stopOnceWhileWritesFail() (lost int64) {
	_, before := s.newlyMissing()
	refusedBefore := s.load.unauditable.Load()
	s.failWrites()
	refused := s.load.unauditable.Load() - refusedBefore
	assert.Equal(s.t, 1, s.Stop())
	s.start()
	missing, after := s.newlyMissing()
	lost = after.count("lost") - before.count("lost")
	assert.LessOrEqual(s.t, int64(len(missing)), lost, "each record that it could not store is counted")
	assert.GreaterOrEqual(s.t, lost+after.count("audit_unavailable")-before.count("audit_unavailable"), refused, "so is each call that it refused")
	if s.mode == "strict" {
		assert.Empty(s.t, missing)
	}
	assert.Equal(s.t, lost > 0, slices.ContainsFunc(s.newProblems(), func(p audit.Problem) bool {
		return p.Kind == audit.Lost && regexp.MustCompile(fmt.Sprintf(`\b%d records`, lost)).MatchString(p.Detail)
	}))
	return lost
}

func (s *oneProcess) kill() {
	s.Kill()
	s.start()
	missing, _ := s.newlyMissing()
	problems := s.newProblems()
	require.Len(s.t, problems, 1)
	require.Equal(s.t, audit.Unproven, problems[0].Kind)
	if s.mode == "strict" {
		assert.Empty(s.t, missing)
	}
	times := regexp.MustCompile(`from (\S+) to (\S+) `).FindStringSubmatch(problems[0].Detail)
	require.Len(s.t, times, 3, problems[0].Detail)
	from, fromErr := time.Parse(time.RFC3339, times[1])
	to, toErr := time.Parse(time.RFC3339, times[2])
	require.NoError(s.t, errors.Join(fromErr, toErr))
	for _, c := range missing {
		assert.True(s.t, c.started.Before(to) && c.started.Add(c.took).After(from), "call %s is outside the stretch: %s", c.callID, problems[0].Detail)
	}
}

// newlyMissing holds the load until serve has stored what it has, and returns the answered calls that the last fault left with no record.
func (s *oneProcess) newlyMissing() ([]exchange, history) {
	defer s.load.hold()()
	await(s.t, "an empty backlog", func(context.Context) bool {
		return regexp.MustCompile(`(?s)\nhookrail_worker_audit_backlog 0\n.*\nhookrail_worker_running 0\n`).MatchString(s.get("/metrics"))
	})
	h := readHistory(s.t, rig.Connect(s.t, s.NATS))
	missing := h.missing(s.load.calls)[s.unrecorded:]
	s.unrecorded += len(missing)
	return missing, h
}

func (h history) count(cause string) (sum int64) {
	for _, op := range h.unrecorded {
		for _, entry := range op.Counts {
			if entry.Cause == cause {
				sum += entry.Count
			}
		}
	}
	return sum
}

// newProblems returns what audit verify finds beyond what it found the last time.
func (s *oneProcess) newProblems() []audit.Problem {
	result := rig.Run(s.t, "", "audit", "verify", "--nats", s.NATS, "--json", "--public-key", filepath.Join(s.data, "seal.key.pub"))
	var report audit.Report
	require.NoError(s.t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
	assert.Equal(s.t, min(len(report.Problems), 1), result.Status)
	slices.SortStableFunc(report.Problems, func(a, b audit.Problem) int { return int(a.Sequence) - int(b.Sequence) })
	fresh := report.Problems[s.verified:]
	s.verified = len(report.Problems)
	return fresh
}
