package compat

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/worker"
)

// releases are the folders of testdata.
var releases = []string{"1", "2"}

func fixture(name string) string { return filepath.Join("testdata", name) }

func read(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(fixture(name))
	require.NoError(t, err)
	return text
}

func readLines[T any](t *testing.T, name string) (values []T) {
	t.Helper()
	for line := range bytes.Lines(read(t, name)) {
		var value T
		require.NoError(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	require.NotEmpty(t, values)
	return values
}

// message is a NATS message whose body is Text or, if it is binary, Base64.
type message struct {
	Subject string      `json:"subject,omitempty"`
	Header  nats.Header `json:"header,omitempty"`
	Text    string      `json:"text,omitempty"`
	Base64  []byte      `json:"base64,omitempty"`
}

func (m message) msg() *nats.Msg {
	return &nats.Msg{Subject: m.Subject, Header: m.Header, Data: append([]byte(m.Text), m.Base64...)}
}

func workerOptions(t *testing.T, release string) worker.Options {
	return worker.Options{ConfigFile: fixture(release + "/hookrail.yaml"), StateKey: string(read(t, release+"/state.key"))}
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) { test(t, release) })
	}
}

// assertKeeps wants all that old holds in now, which may have more members. Those
// named in varying must be there, with any value.
func assertKeeps(t *testing.T, old, now []byte, varying ...string) {
	t.Helper()
	var was, is any
	require.NoError(t, json.Unmarshal(old, &was))
	require.NoError(t, json.Unmarshal(now, &is))
	assert.Equal(t, was, narrowed(is, was, varying))
}

func narrowed(is, was any, varying []string) any {
	switch is := is.(type) {
	case map[string]any:
		was, _ := was.(map[string]any)
		for name, value := range is {
			if old, had := was[name]; !had {
				delete(is, name)
			} else if slices.Contains(varying, name) {
				is[name] = old
			} else {
				is[name] = narrowed(value, old, varying)
			}
		}
	case []any:
		was, _ := was.([]any)
		for i := range min(len(is), len(was)) {
			is[i] = narrowed(is[i], was[i], varying)
		}
	}
	return is
}
