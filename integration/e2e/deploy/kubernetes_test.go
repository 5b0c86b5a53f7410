//go:build e2e

package deploy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

type generator struct {
	Name  string   `json:"name"`
	Files []string `json:"files"`
	Envs  []string `json:"envs"`
}

// manifests holds what the kustomization names, decoded.
type manifests struct {
	*stage
	generators map[string]generator

	namespaces   []corev1.Namespace
	services     []corev1.Service
	deployments  []appsv1.Deployment
	statefulSets []appsv1.StatefulSet
	jobs         []batchv1.Job
	autoscalers  []autoscalingv2.HorizontalPodAutoscaler
	budgets      []policyv1.PodDisruptionBudget
	policies     []networkingv1.NetworkPolicy
}

// decodeInto refuses a repeated key, an unknown one, and one in the wrong case.
func decodeInto[T any](list *[]T) func([]byte) error {
	return func(document []byte) error {
		var object T
		err := json.Unmarshal(document, &object, json.RejectUnknownMembers(true))
		*list = append(*list, object)
		return err
	}
}

func loadManifests(t *testing.T) *manifests {
	m := &manifests{stage: newStage(t), generators: map[string]generator{}}
	var kustomization struct {
		Resources  []string    `json:"resources"`
		ConfigMaps []generator `json:"configMapGenerator"`
		Secrets    []generator `json:"secretGenerator"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(m.read("kustomization.yaml")), &kustomization))
	for _, g := range slices.Concat(kustomization.ConfigMaps, kustomization.Secrets) {
		m.generators[g.Name] = g
	}
	decoders := map[string]func([]byte) error{
		"v1 Namespace": decodeInto(&m.namespaces), "v1 Service": decodeInto(&m.services),
		"apps/v1 Deployment": decodeInto(&m.deployments), "apps/v1 StatefulSet": decodeInto(&m.statefulSets),
		"batch/v1 Job": decodeInto(&m.jobs), "autoscaling/v2 HorizontalPodAutoscaler": decodeInto(&m.autoscalers),
		"policy/v1 PodDisruptionBudget": decodeInto(&m.budgets), "networking.k8s.io/v1 NetworkPolicy": decodeInto(&m.policies),
	}
	files, err := filepath.Glob(m.path("kubernetes/*"))
	require.NoError(t, err)
	require.Len(t, kustomization.Resources, len(files))
	for _, file := range kustomization.Resources {
		for text := range strings.SplitSeq(m.read(file), "\n---\n") {
			document, err := yaml.YAMLToJSONStrict([]byte(text))
			require.NoError(t, err, file)
			var head corev1.ObjectReference
			require.NoError(t, json.Unmarshal(document, &head))
			require.Contains(t, decoders, head.APIVersion+" "+head.Kind)
			require.NoError(t, decoders[head.APIVersion+" "+head.Kind](document), file)
		}
	}
	return m
}

const nameLabel = "app.kubernetes.io/name"

func (m *manifests) pods() map[string]*corev1.PodTemplateSpec {
	pods := map[string]*corev1.PodTemplateSpec{m.jobs[0].Name: &m.jobs[0].Spec.Template, m.statefulSets[0].Name: &m.statefulSets[0].Spec.Template}
	for i := range m.deployments {
		pods[m.deployments[i].Name] = &m.deployments[i].Spec.Template
	}
	return pods
}

func TestManifestsAgreeWithEachOther(t *testing.T) {
	m := loadManifests(t)
	pods := m.pods()
	for name, pod := range pods {
		assert.Equal(t, name, pod.Labels[nameLabel])
		c := &pod.Spec.Containers[0]
		assert.True(t, *pod.Spec.SecurityContext.RunAsNonRoot && *c.SecurityContext.ReadOnlyRootFilesystem && !*c.SecurityContext.AllowPrivilegeEscalation, name)
		assert.False(t, c.Resources.Requests.Cpu().IsZero() || c.Resources.Limits.Memory().IsZero(), name)
	}
	for _, d := range m.deployments {
		assert.Equal(t, pods[d.Name].Labels, d.Spec.Selector.MatchLabels)
	}
	assert.Equal(t, pods["nats"].Labels, m.statefulSets[0].Spec.Selector.MatchLabels)
	assert.Equal(t, pods["nats"].Labels, m.policies[0].Spec.PodSelector.MatchLabels)
	for _, service := range m.services {
		assert.Equal(t, pods["nats"].Labels, service.Spec.Selector)
		for _, port := range service.Spec.Ports {
			assert.Equal(t, strconv.Itoa(int(port.Port)), portNamed(t, pods["nats"], port.TargetPort.StrVal))
		}
	}
	require.Len(t, m.budgets, 3)
	for _, budget := range m.budgets {
		assert.Equal(t, pods[budget.Name].Labels, budget.Spec.Selector.MatchLabels)
		assert.Equal(t, 1, budget.Spec.MaxUnavailable.IntValue())
	}
	assert.Equal(t, "worker", m.autoscalers[0].Spec.ScaleTargetRef.Name)
	worker := pods["worker"].Spec
	assertOutlastsDrain(t, time.Duration(*worker.TerminationGracePeriodSeconds)*time.Second, worker.Containers[0].Args)
}

func portNamed(t *testing.T, pod *corev1.PodTemplateSpec, name string) string {
	ports := pod.Spec.Containers[0].Ports
	index := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == name })
	require.NotEqual(t, -1, index, "no port is named %s", name)
	return strconv.Itoa(int(ports[index].ContainerPort))
}

// container does the kubelet's part: variables, secrets and volumes.
func (m *manifests) container(pod *corev1.PodTemplateSpec, host string) container {
	spec := &pod.Spec.Containers[0]
	c := container{host: host, args: spec.Args, env: map[string]string{}, mounts: map[string]string{}}
	secret := func(name string) map[string]string {
		require.Len(m.t, m.generators[name].Envs, 1)
		return m.variables(m.generators[name].Envs[0])
	}
	for _, from := range spec.EnvFrom {
		maps.Copy(c.env, secret(from.SecretRef.Name))
	}
	for _, v := range spec.Env {
		switch {
		case v.ValueFrom == nil:
			c.env[v.Name] = regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(v.Value, func(name string) string { return c.env[strings.Trim(name, "$()")] })
		case v.ValueFrom.SecretKeyRef != nil:
			c.env[v.Name] = secret(v.ValueFrom.SecretKeyRef.Name)[v.ValueFrom.SecretKeyRef.Key]
		case v.ValueFrom.FieldRef.FieldPath == "metadata.name":
			c.env[v.Name], _, _ = strings.Cut(host, ".")
		}
		require.NotEmpty(m.t, c.env[v.Name], v.Name)
	}
	for _, mount := range spec.VolumeMounts {
		dir := m.t.TempDir()
		c.mounts[mount.MountPath] = dir
		for _, volume := range pod.Spec.Volumes {
			if volume.Name != mount.Name {
				continue
			}
			source := volume.ConfigMap
			if source == nil {
				source = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: volume.Secret.SecretName}}
			}
			for _, file := range m.generators[source.Name].Files {
				require.NoError(m.t, os.Link(m.path(file), filepath.Join(dir, filepath.Base(file))))
			}
		}
	}
	return c
}

func (m *manifests) awaitProbes(pod *corev1.PodTemplateSpec, host string) {
	c := &pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		rig.AwaitOK(m.t, "http://"+m.address(host, portNamed(m.t, pod, probe.HTTPGet.Port.StrVal))+probe.HTTPGet.Path)
	}
}

func TestManifestsRunAsProcesses(t *testing.T) {
	m := loadManifests(t)
	pods, set := m.pods(), m.statefulSets[0]
	var servers []string
	for i := range *set.Spec.Replicas {
		servers = append(servers, fmt.Sprintf("%s-%d.%s", set.Name, i, set.Spec.ServiceName))
		m.start(rig.NATSBinary(t), m.container(pods["nats"], servers[i]))
	}
	for _, host := range servers {
		m.awaitProbes(pods["nats"], host)
	}
	m.setUp(m.container(pods["setup"], "setup"))
	var services []*rig.Process
	for _, name := range []string{"worker", "consumer"} {
		services = append(services, m.start(rig.Hookrail(t), m.container(pods[name], name)))
		m.awaitProbes(pods[name], name)
		rig.AwaitOK(t, "http://"+m.address(name, pods[name].Annotations["prometheus.io/port"])+"/metrics")
	}
	m.agent(servers[0])
	for _, service := range services {
		assert.Zero(t, service.Stop())
	}
}
