//go:build e2e

package deploy

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func (s *stage) loadCompose(variables map[string]string) (*types.Project, error) {
	return loader.LoadWithContext(s.t.Context(), types.ConfigDetails{
		WorkingDir: s.dir, ConfigFiles: []types.ConfigFile{{Filename: s.path("compose.yaml")}}, Environment: variables,
	}, loader.WithProfiles([]string{"*"}))
}

func (s *stage) composeContainer(project *types.Project, name, host string) container {
	service := project.Services[name]
	c := container{host: host, args: service.Command, env: map[string]string{}, mounts: map[string]string{}}
	for variable, value := range service.Environment {
		if value != nil {
			c.env[variable] = *value
		}
	}
	for _, volume := range service.Volumes {
		if c.mounts[volume.Target] = volume.Source; volume.Type == types.VolumeTypeVolume {
			c.mounts[volume.Target] = s.t.TempDir()
		}
	}
	for _, secret := range service.Secrets {
		c.mounts["/run/secrets/"+secret.Source] = project.Secrets[secret.Source].File
	}
	return c
}

// assertOutlastsDrain leaves a worker a few seconds for its last flush.
func assertOutlastsDrain(t *testing.T, grace time.Duration, args []string) {
	_, text, _ := strings.Cut(strings.Join(args, " "), "--drain=")
	drain, err := time.ParseDuration(strings.Fields(text)[0])
	require.NoError(t, err)
	assert.GreaterOrEqual(t, grace, drain+5*time.Second)
}

func TestComposeNeedsItsSecrets(t *testing.T) {
	_, err := newStage(t).loadCompose(map[string]string{})
	assert.ErrorContains(t, err, "run deploy/make-secrets.sh")
}

func TestComposeRunsAsProcessesAndPrometheusReadsThem(t *testing.T) {
	s := newStage(t)
	variables := map[string]string{"PROXY_UPSTREAM": startProvider(t), "HOOKRAIL_UPSTREAM_KEY": providerKey, "PUBLIC_URL": publicURL}
	maps.Copy(variables, s.secrets)
	project, err := s.loadCompose(variables)
	require.NoError(t, err)
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	worker := project.Services["worker"]
	assertOutlastsDrain(t, time.Duration(*worker.StopGracePeriod), worker.Command)
	assert.Empty(t, worker.Ports, "a published port would keep it from scaling")

	for _, name := range []string{"nats-1", "nats-2", "nats-3"} {
		s.start(rig.NATSBinary(t), s.composeContainer(project, name, name))
		check := project.Services[name].HealthCheck.Test
		rig.AwaitOK(t, strings.Replace(check[len(check)-1], "127.0.0.1:8222", s.address(name, "8222"), 1))
	}
	s.setUp(s.composeContainer(project, "setup", "setup"))

	// The dashboard has a line for observers, and the shipped chain has none.
	s.writeChain("config/hookrail.yaml")
	s.appendTo("config/hookrail.yaml", fmt.Sprintf("observers: [{name: copy, type: file, with: {path: %q}}]\n", s.path("copy.jsonl")))
	replicas := map[string][]string{}
	for _, name := range []string{"worker", "consumer", "gateway", "proxy"} {
		service := project.Services[name]
		for i := range service.GetScale() {
			host := fmt.Sprint(name, i)
			s.start(rig.Hookrail(t), s.composeContainer(project, name, host)).Await("msg=ready")
			replicas[name] = append(replicas[name], host)
		}
	}
	agent := s.agent("nats-1")
	s.checkGateway("gateway0", agent)
	s.checkProxy("proxy0")
	s.checkMonitoring(replicas, agent)
}
