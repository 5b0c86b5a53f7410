package speed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

// BenchmarkHook times each program from start to exit, with a decision of the same worker in between.
func BenchmarkHook(b *testing.B) {
	const (
		noPush    = `hooks: [{name: no-push, type: deny, when: 'tool.annotations.kind == "shell" && runs(tool.args.command, "git push")'}]`
		args      = `{"command":"go test ./... && git status"}`
		hostEvent = `{"session_id":"s","cwd":"/repo","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":` + args + `}`
		bareEvent = `{"specversion":"1.0","id":"e","source":"/bot","type":"io.hookrail.before_tool.v1",` +
			`"data":{"tool":{"name":"Bash","annotations":{"kind":"shell"},"args":` + args + `}}}`
	)
	d := deploy(b)
	d.addWorker(noPush)
	hook := []string{"hook", "claude-code", "--nats", d.server.URL}
	programs := []struct {
		name, path, input, want string
		args                    []string
	}{
		{"request", rig.Build(b, "./integration/speed/testdata/request"), bareEvent, `"verdict":"continue"`, []string{d.server.URL, subject}},
		{"hookrail-hook", rig.HookrailHook(b), hostEvent, "{}\n", hook},
		{"hookrail", rig.Hookrail(b), hostEvent, "{}\n", hook},
	}
	inRounds(b, []row{
		{"`hookrail-hook` from start to exit, against one bare request", "hookrail-hook µs", "request µs", 1.3, true},
		{"`hookrail hook` from start to exit, against one bare request", "hookrail µs", "request µs", 1.3, true},
	}, func(f figures) {
		took := map[string][]float64{}
		for range 51 {
			for _, p := range programs {
				start := time.Now()
				result := rig.Exec(b, nil, p.input, p.path, p.args...)
				took[p.name] = append(took[p.name], float64(time.Since(start).Microseconds()))
				require.Contains(b, result.Stdout, p.want, result.Stderr)
			}
		}
		for name, times := range took {
			f[name+" µs"] = median(times)
		}
	})
}
