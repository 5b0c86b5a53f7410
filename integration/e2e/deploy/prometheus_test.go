//go:build e2e

package deploy

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestEachAlertFiresWhenItShould(t *testing.T) {
	s := newStage(t)
	for _, args := range [][]string{{"check", "config", s.path("prometheus/prometheus.yml")}, {"test", "rules", s.path("prometheus/alerts_test.yml")}} {
		result := rig.Exec(t, nil, "", "promtool", args...)
		assert.Zero(t, result.Status, result.Stdout+result.Stderr)
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(s.read("prometheus/alerts.yml"), -1) {
		assert.Contains(t, s.read("prometheus/alerts_test.yml"), alert[1])
	}
}

func (s *stage) appendTo(name, text string) {
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(s.read(name)+text), 0o600))
}

// startPrometheus runs the shipped configuration, faster, with each DNS name replaced by its replicas.
func (s *stage) startPrometheus(replicas map[string][]string) (api string) {
	discovery := regexp.MustCompile(`dns_sd_configs:\s+- \{names: \[(\w+)\], type: A, port: (\d+).*`)
	config := discovery.ReplaceAllStringFunc(s.read("prometheus/prometheus.yml"), func(text string) string {
		found := discovery.FindStringSubmatch(text)
		var targets []string
		for _, host := range replicas[found[1]] {
			targets = append(targets, `"`+s.address(host, found[2])+`"`)
		}
		return "static_configs: [{targets: [" + strings.Join(targets, ", ") + "]}]"
	})
	require.NotContains(s.t, config, "_sd_configs")
	require.NoError(s.t, os.WriteFile(s.path("prometheus/prometheus.yml"), []byte(strings.ReplaceAll(config, "15s", "2s")), 0o600))
	address := s.address("prometheus", "9090")
	rig.Start(s.t, nil, "prometheus", "--config.file", s.path("prometheus/prometheus.yml"), "--storage.tsdb.path", s.t.TempDir(), "--web.listen-address", address)
	rig.AwaitOK(s.t, "http://"+address+"/-/ready")
	return "http://" + address + "/api/v1/"
}

func ask[T any](t require.TestingT, address string) T {
	response, err := http.Get(address)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Data  T      `json:"data"`
		Error string `json:"error"`
	}
	require.NoError(t, json.UnmarshalRead(response.Body, &answer))
	require.Empty(t, answer.Error, address)
	return answer.Data
}

type queryResult struct {
	Result []struct {
		Value jsontext.Value `json:"value"`
	} `json:"result"`
}

type ruleGroups struct {
	Groups []struct {
		Rules []struct {
			Name   string `json:"name"`
			Query  string `json:"query"`
			Health string `json:"health"`
			State  string `json:"state"`
		} `json:"rules"`
	} `json:"groups"`
}

func (s *stage) panelQueries() (queries []string) {
	var dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.read("grafana/hookrail.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		require.NotEmpty(s.t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$tenant", ".*").Replace(target.Expr))
		}
	}
	require.NotEmpty(s.t, queries)
	return queries
}

func (s *stage) checkMonitoring(replicas map[string][]string, agent *agentclient.Client) {
	api, panels := s.startPrometheus(replicas), s.panelQueries()
	values := func(t require.TestingT, query string) string {
		return fmt.Sprintf("%s", ask[queryResult](t, api+"query?query="+url.QueryEscape(query)).Result)
	}
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		for _, event := range []*bus.Event{
			{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "format_disk"}}},
			{Point: bus.AfterTool, Data: bus.Data{Tool: bus.Tool{Name: "read"}, Result: bus.Result{Output: bus.String("ok")}}},
			{Point: bus.AfterModel, Data: bus.Data{Model: bus.Model{Name: "m"}, Result: bus.Result{Output: bus.String("ok"), Usage: &bus.Usage{InputTokens: 5}}}},
		} {
			agent.Decide(s.t.Context(), event)
		}
		assert.Contains(t, values(t, "sum(up)"), `"4"`)
		for _, query := range panels {
			assert.Regexp(t, `,"\d`, values(t, query), "the panel shows a number: %s", query)
		}
		groups := ask[ruleGroups](t, api+"rules").Groups
		require.Len(t, groups, 1)
		for _, rule := range groups[0].Rules {
			assert.Equal(t, "ok", rule.Health, rule.Name)
			assert.NotEqual(t, "firing", rule.State, rule.Name)
			for _, metric := range regexp.MustCompile(`hookrail_\w+`).FindAllString(rule.Query, -1) {
				// A healthy fleet has no series of the first, and only serve has the second. The fault test reads both.
				if metric != "hookrail_unrecorded_calls_total" && metric != "hookrail_storage_used_ratio" {
					assert.NotEqual(t, "[]", values(t, metric), "%s reads %s", rule.Name, metric)
				}
			}
		}
	}, rig.Timeout, 500*time.Millisecond)
}
