package compat

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors/audit"
)

func TestAnOldExportStillProves(t *testing.T) {
	keys, err := audit.ReadPublicKeys(fixture("1/seal.key.pub"))
	require.NoError(t, err)
	report, err := audit.VerifyExport(t.Context(), bytes.NewReader(read(t, "1/export.jsonl")), audit.VerifyOptions{PublicKeys: keys})
	require.NoError(t, err)
	assert.Empty(t, report.Problems)
	assert.True(t, report.SignaturesChecked)
	assert.Equal(t, storedRecords, report.Records)
	assert.Zero(t, report.Unsealed)
}

const storedRecords = 23

func TestOldRecordsAndActionsAreReadWhole(t *testing.T) {
	var records int
	var actions []string
	var shed []bus.UnrecordedCount
	for entry, err := range audit.ReadExport(bytes.NewReader(read(t, "1/export.jsonl")), audit.Query{Filter: audit.Filter{Ops: true}}) {
		require.NoError(t, err)
		if entry.Record != nil {
			records++
			assertKeeps(t, entry.Raw, entry.Record.Encode())
		} else if action := entry.Action(); action != nil {
			actions = append(actions, action.By+" "+action.Action+" "+action.Amount)
		} else if counts := entry.Unrecorded(); counts != nil {
			shed = append(shed, counts.Counts...)
		}
	}
	assert.Equal(t, storedRecords, records)
	assert.Equal(t, []string{"on-call set_limit 20.00", "on-call top_up 5.00", "on-call approve ", "on-call decline ", "on-call stop "}, actions)
	assert.Equal(t, []bus.UnrecordedCount{{Tenant: "acme", Cause: "overloaded", Count: 3}}, shed)
}

func TestOldCostsEditsWarningsAndUncleanEndsAreReadWhole(t *testing.T) {
	export := read(t, "2/export.jsonl")
	var actions []string
	for entry, err := range audit.ReadExport(bytes.NewReader(export), audit.Query{Filter: audit.Filter{Ops: true}}) {
		require.NoError(t, err)
		if entry.Record != nil {
			assertKeeps(t, entry.Raw, entry.Record.Encode())
			continue
		}
		data, err := json.Marshal(entry.Unrecorded())
		if action := entry.Action(); action != nil {
			actions = append(actions, action.Action)
			data, err = json.Marshal(action)
		}
		require.NoError(t, err)
		assertKeeps(t, rawjson.Get(entry.Raw, "data"), data)
	}
	assert.Subset(t, actions, []string{"budget_warning", "top_up", "take_back", "approve", "clear_memory", "change_config"})

	keys, err := audit.ReadPublicKeys(fixture("2/seal.key.pub"))
	require.NoError(t, err)
	report, err := audit.VerifyExport(t.Context(), bytes.NewReader(export), audit.VerifyOptions{PublicKeys: keys})
	require.NoError(t, err)
	require.Len(t, report.Problems, 1)
	assert.Equal(t, audit.Unproven, report.Problems[0].Kind)
}
