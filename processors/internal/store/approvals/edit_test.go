package approvals

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
)

func TestAnEditChangesOnlyWhatTheApproverChanged(t *testing.T) {
	text := func(s string) bus.JSON { return bus.JSON(strings.ReplaceAll(s, "R", "[REDACTED]")) }
	for _, c := range []struct{ name, sent, shown, edited, want string }{
		{"a mask keeps its value", `{"to":"bo","id":12345678901234567891,"n":9}`, `{"to":"R","id":12345678901234567891,"n":9}`,
			`{"n":5,"to":"R","id":12345678901234567891}`, `{"to":"bo","id":12345678901234567891,"n":5}`},
		{"members come and go", `{"cc":"bo","a":{"b":1}}`, `{"cc":"R","a":{"b":1}}`, `{"a":{"b":1,"c":null}}`, `{"a":{"b":1,"c":null}}`},
		{"a hook's changes are left to it", `{"n":2,"gone":1}`, `{"n":200,"added":1}`, `{"n":200,"added":1,"x":1}`, `{"n":2,"gone":1,"x":1}`},
		{"a masked name stays", `{"bo":1,"n":1}`, `{"R":1,"n":1}`, `{"R":1,"n":2}`, `{"bo":1,"n":2}`},
		{"items pair by place", `[{"to":"bo","n":1},{"to":"al","n":2}]`, `[{"to":"R","n":1},{"to":"R","n":2}]`,
			`[{"to":"R","n":1},{"to":"R","n":3}]`, `[{"to":"bo","n":1},{"to":"al","n":3}]`},
		{"a masked item moves up", `[{"to":"bo","n":1},{"to":"al","n":2}]`, `[{"to":"R","n":1},{"to":"R","n":2}]`, `[{"to":"R","n":2},{"to":"cy","n":5}]`, ""},
		{"a mask is written with escapes", `{"s":"a"}`, `{"s":"a"}`, `{"s":"[\u0052EDACTED]"}`, ""},
		{"an item is removed", `[{"to":"bo","n":1},{"to":"al","n":2}]`, `[{"to":"R","n":1},{"to":"R","n":2}]`, `[{"to":"R","n":2}]`, `[{"to":"al","n":2}]`},
		{"one of two masks is removed", `["bo","al"]`, `["R","R"]`, `["R"]`, ""},
		{"text round a mask is changed", `{"s":"Hi bo"}`, `{"s":"Hi R"}`, `{"s":"Dear R"}`, ""},
		{"a mask is moved", `{"to":"bo"}`, `{"to":"R"}`, `{"cc":"R"}`, ""},
		{"a masked name is changed", `{"bo":1}`, `{"R":1}`, `{"R":2}`, ""},
		{"a masked name is removed", `{"bo":1}`, `{"R":1}`, `{}`, ""},
	} {
		merged, err := Merge(text(c.shown), text(c.edited), text(c.sent))
		assert.Equal(t, c.want, string(merged), c.name)
		assert.Equal(t, c.want == "", err != nil, c.name)
	}
}
