//go:build e2e

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

const (
	releasedCommit = "539cbc549f784f229ca967f5656413123ed134d4"
	mainPackage    = "github.com/hookrail/hookrail/cmd/hookrail"

	// The ledger allows clocks to differ by ten minutes. One that runs ahead takes its lead from each call's timeout.
	clockBehind = -5 * time.Minute
	clockAhead  = 2 * time.Second
)

// program is one build of hookrail, to be run as a worker.
type program struct {
	name, path string
	// hooks is its part of the chain.
	hooks string
	skew  time.Duration
}

// programs are the builds of one run. released has no path if it takes no part.
type programs struct{ current, behind, ahead, released program }

func buildPrograms(t *testing.T, withReleased bool) programs {
	p := programs{current: program{name: "current", path: rig.Hookrail(t), hooks: statefulHooks}}
	archives := listCompiled(t, "-deps", "-f", "{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}", mainPackage)
	p.behind = program{"clock behind", buildSkewed(t, archives, clockBehind), statefulHooks, clockBehind}
	p.ahead = program{"clock ahead", buildSkewed(t, archives, clockAhead), statefulHooks, clockAhead}
	if withReleased {
		p.released = program{name: "released", path: buildReleased(t), hooks: releasedHooks}
		check := rig.Exec(t, nil, "", p.released.path, "check", "-c", rig.WriteFile(t, "hookrail.yaml", configuration("async", statefulHooks)))
		require.NotZero(t, check.Status, "the release must refuse hooks that it does not know, and not skip them")
		require.Regexp(t, "remember|once", check.Stdout+check.Stderr)
	}
	return p
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	result := rig.Exec(t, nil, "", program, args...)
	require.Zero(t, result.Status, "%s %v:\n%s", program, args, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

// listCompiled compiles without inlining, which would put the bodies of functions among a package's exports. The flags are CI's.
func listCompiled(t *testing.T, args ...string) string {
	// With an empty cache this takes longer than the rig gives a command.
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-trimpath", "-gcflags=all=-l -dwarf=false"}, args...)...)
	list.Stderr = os.Stderr
	listed, err := list.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(listed))
}

// buildSkewed links hookrail with a time package whose wall clock is off. The edit changes
// nothing that the package exports, so the others need not be compiled again, as go build would.
func buildSkewed(t *testing.T, archives string, skew time.Duration) string {
	const reading = "sec, nsec, mono := runtimeNow()"
	source := filepath.Join(output(t, "go", "list", "-f", "{{.Dir}}", "time"), "time.go")
	text, err := os.ReadFile(source)
	require.NoError(t, err)
	edited := strings.ReplaceAll(string(text), reading, fmt.Sprintf("%s; sec += %d", reading, skew/time.Second))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {source: rig.WriteFile(t, "time.go", edited)}})
	require.NoError(t, err)
	skewed := listCompiled(t, "-overlay", rig.WriteFile(t, "overlay.json", string(overlay)), "-f", "{{.Export}}", "time")

	path := filepath.Join(t.TempDir(), "hookrail")
	// Of two lines for one package, the last counts.
	importConfig := rig.WriteFile(t, "importcfg", archives+"\npackagefile time="+skewed+"\n")
	output(t, "go", "tool", "link", "-s", "-w", "-importcfg", importConfig, "-o", path, regexp.MustCompile(mainPackage + `=(.*)`).FindStringSubmatch(archives)[1])
	return path
}

// buildReleased builds the release from this repository's history, and keeps it in the user's cache.
func buildReleased(t *testing.T) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	path := filepath.Join(cache, "hookrail-ci", releasedCommit, "hookrail")
	if _, err := os.Stat(path); err != nil {
		source := t.TempDir()
		output(t, "git", "-C", rig.Root(), "archive", "-o", filepath.Join(source, "release.tar"), releasedCommit)
		output(t, "tar", "-C", source, "-xf", filepath.Join(source, "release.tar"))
		output(t, "go", "-C", source, "build", "-o", path, mainPackage)
	}
	return path
}
