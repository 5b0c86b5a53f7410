package speed

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

const releasedCommit = "539cbc5"

//go:embed testdata/detector/main.go
var detectorProgram string

func mustRun(b *testing.B, stdin, program string, args ...string) string {
	result := rig.Exec(b, nil, stdin, program, args...)
	require.Zero(b, result.Status, result.Stderr)
	return result.Stdout
}

// buildDetector leaves the checkout at root as it is.
func buildDetector(b *testing.B, root, program string) string {
	overlay := fmt.Sprintf(`{"Replace":{%q:%q}}`, filepath.Join(root, "processors/detector/main.go"), rig.WriteFile(b, "main.go", program))
	binary := filepath.Join(b.TempDir(), "detector")
	mustRun(b, "", "go", "build", "-C", root, "-overlay", rig.WriteFile(b, "overlay.json", overlay), "-o", binary, "./processors/detector")
	return binary
}

// BenchmarkDetector sets the detector beside that of the released commit, and requires the same hits.
func BenchmarkDetector(b *testing.B) {
	released := b.TempDir()
	mustRun(b, mustRun(b, "", "git", "-C", rig.Root(), "archive", releasedCommit), "tar", "-x", "-C", released)
	binaries := map[string]string{
		"released": buildDetector(b, released, strings.Replace(detectorProgram, "lang/detect", "detect", 1)),
		"current":  buildDetector(b, rig.Root(), detectorProgram),
	}
	texts, err := json.Marshal(mixedTexts(b, 150, 4000))
	require.NoError(b, err)
	inRounds(b, []row{{"The detector's speed, against its own at " + releasedCommit, "current MB/s", "released MB/s", 3, false}}, func(f figures) {
		hits := map[string][]string{}
		for name, binary := range binaries {
			var result struct {
				Speed float64
				Hits  []string
			}
			require.NoError(b, json.Unmarshal([]byte(mustRun(b, string(texts), binary)), &result))
			f[name+" MB/s"], f[name+" hits"], hits[name] = result.Speed, float64(len(result.Hits)), result.Hits
		}
		require.Equal(b, hits["released"], hits["current"])
	})
}
