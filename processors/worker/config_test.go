package worker_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestDifferentVariablesShowInStatus(t *testing.T) {
	const text = `hooks: [{name: size, type: token_limit, with: {limit: "${LIMIT}"}}]`
	t.Setenv("LIMIT", "10")
	s, otherFleet := hooktest.Serve(t, text), hooktest.Serve(t, text)
	first, same := s.Worker.Status(), s.AddWorker(worker.Options{ConfigText: text}).Status()
	t.Setenv("LIMIT", "20")
	other := s.AddWorker(worker.Options{ConfigText: text}).Status()

	assert.Equal(t, first.Config, other.Config)
	assert.Equal(t, first.Variables, same.Variables)
	assert.NotEqual(t, first.Variables, other.Variables)
	assert.NotEqual(t, first.Variables, otherFleet.Worker.Status().Variables, "a guess cannot be tested elsewhere")
}

func TestEachChangeOfVersionIsInTheAuditStream(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hookrail.yaml")
	require.NoError(t, os.WriteFile(file, []byte("hooks: [{name: a, type: log}]"), 0o600))
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigFile: file})
	versions := []string{s.Worker.Status().Config}
	s.AddWorker(worker.Options{ConfigText: "hooks: [{name: a, type: log}]"})
	require.NoError(t, os.WriteFile(file, []byte("hooks: [{name: b, type: log}]"), 0o600))
	js, err := jetstream.New(s.Conn)
	require.NoError(t, err)
	for entry, err := range audit.Read(t.Context(), js, audit.Query{Filter: audit.Filter{Ops: true}, Follow: true}) {
		require.NoError(t, err)
		action := entry.Action()
		assert.Equal(t, []string{"change_config", versions[len(versions)-1]}, []string{action.Action, action.PreviousConfig})
		if versions = append(versions, action.Config); len(versions) == 3 {
			break
		}
		assert.Equal(t, s.Worker.Status().Config, action.Config)
		s.AddWorker(worker.Options{ConfigText: "hooks: [{name: c, type: log}]"})
	}
}

func TestATeamsPatternsAreScrubbedFromItsOwnRecordsAlone(t *testing.T) {
	team := filepath.Join(t.TempDir(), "team.yaml")
	require.NoError(t, os.WriteFile(team, []byte("hooks: [{name: ids, type: redact, with: {patterns: [T-42]}}]"), 0o600))
	s := hooktest.Serve(t, "audit: {payloads: true}\nhooks: [{name: team, type: include, tenants: [acme], with: {file: '"+team+"'}}]")
	for _, tenant := range []string{"acme", "other"} {
		event := toolEvent(tenant, "e")
		event.Tool.Args = bus.String("T-42")
		s.Client.Decide(t.Context(), event)
	}
	records := s.Records(2)
	assert.Equal(t, []string{"[REDACTED]", "T-42"}, []string{bus.Text(records[0].Payload.Args), bus.Text(records[1].Payload.Args)})
}
