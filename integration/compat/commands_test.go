package compat

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestOldCommandsAndFlagsAreThere(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		for line := range strings.Lines(string(read(t, release+"/commands.txt"))) {
			command, flags, _ := strings.Cut(line, ":")
			help := rig.Run(t, "", append(strings.Fields(command), "--help")...)
			require.Zero(t, help.Status, command)
			assert.Contains(t, help.Stdout, "\n  hookrail "+command)
			for flag := range strings.FieldsSeq(flags) {
				assert.Regexp(t, `(?m)^ +(-\w, )?`+regexp.QuoteMeta(flag)+`[ ,]`, help.Stdout, command)
			}
		}
	})
}

func TestOldCasesPass(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		result := rig.Run(t, "", "test", fixture(release+"/hookrail.test.yaml"))
		assert.Zero(t, result.Status, result.Stdout+result.Stderr)
	})
}

func TestOldSettingsOfConsumersLoad(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		result := rig.Run(t, "", "check", fixture(release+"/consumers.yaml"))
		assert.Zero(t, result.Status, result.Stderr)
	})
}

func TestOldTokensSignIn(t *testing.T) {
	served := rig.Serve(t, "", "--tokens", fixture("1/tokens.yaml"))
	event := readLines[exchange](t, "1/wire.jsonl")[0].Event.Text
	for token, status := range map[string]int{"a-fixture-for-an-agent-that-guards-nothing": http.StatusOK, "another": http.StatusUnauthorized} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, served.HTTP+"/v1/events", strings.NewReader(event))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/cloudevents+json"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, status, response.StatusCode)
	}
}
