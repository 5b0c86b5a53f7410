//go:build e2e

package deploy

import (
	"encoding/json"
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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

const nameLabel = "app.kubernetes.io/name"

// manifests is what the API server holds in one namespace.
type manifests struct {
	*stage
	// prefix starts the name of each workload, and pods is by the rest of that name.
	prefix string
	pods   map[string]*corev1.PodTemplateSpec

	secrets, configMaps map[string]map[string]string
	statefulSets        []appsv1.StatefulSet
	jobs                []batchv1.Job
}

func list[T any](k *kubernetes, namespace, kind string) []T {
	var found struct {
		Items []T `json:"items"`
	}
	require.NoError(k.t, json.Unmarshal([]byte(k.run("", "kubectl", "-n", namespace, "get", kind, "-o", "json")), &found))
	return found.Items
}

func (k *kubernetes) secretsOf(namespace string) map[string]map[string]string {
	secrets := map[string]map[string]string{}
	for _, secret := range list[corev1.Secret](k, namespace, "secrets") {
		secrets[secret.Name] = map[string]string{}
		for key, value := range secret.Data {
			secrets[secret.Name][key] = string(value)
		}
	}
	return secrets
}

// load checks that the objects agree with each other, and that Pod Security admits each pod.
func (k *kubernetes) load(namespace, prefix string) *manifests {
	t := k.t
	m := &manifests{
		stage: k.stage, prefix: prefix, pods: map[string]*corev1.PodTemplateSpec{},
		secrets: k.secretsOf(namespace), configMaps: map[string]map[string]string{},
		statefulSets: list[appsv1.StatefulSet](k, namespace, "statefulsets"), jobs: list[batchv1.Job](k, namespace, "jobs"),
	}
	for _, configMap := range list[corev1.ConfigMap](k, namespace, "configmaps") {
		m.configMaps[configMap.Name] = configMap.Data
	}
	short := func(name string) string { return strings.TrimPrefix(name, prefix) }
	for _, job := range m.jobs {
		m.pods["setup"] = &job.Spec.Template
	}
	for _, set := range m.statefulSets {
		m.pods[short(set.Name)] = &set.Spec.Template
	}
	for _, deployment := range list[appsv1.Deployment](k, namespace, "deployments") {
		m.pods[short(deployment.Name)] = &deployment.Spec.Template
	}
	for name, pod := range m.pods {
		c := &pod.Spec.Containers[0]
		assert.Equal(t, prefix+name, pod.Labels[nameLabel])
		assert.True(t, *c.SecurityContext.ReadOnlyRootFilesystem, name)
		assert.False(t, c.Resources.Requests.Cpu().IsZero() || c.Resources.Limits.Memory().IsZero(), name)
		if name == "worker" || strings.HasPrefix(name, "proxy") {
			assertOutlastsDrain(t, time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second, c.Args)
		}
		admitted := k.admit(namespace, pod.Spec)
		assert.Zero(t, admitted.Status, admitted.Stderr)
	}
	for _, service := range list[corev1.Service](k, namespace, "services") {
		pod := m.pods[strings.TrimSuffix(short(service.Name), "-peers")]
		assert.Equal(t, pod.Labels, service.Spec.Selector)
		for _, port := range service.Spec.Ports {
			assert.Equal(t, strconv.Itoa(int(port.Port)), portNamed(t, pod, port.TargetPort.StrVal))
		}
	}
	budgets := list[policyv1.PodDisruptionBudget](k, namespace, "poddisruptionbudgets")
	assert.Len(t, budgets, len(m.pods)-len(m.jobs))
	for _, budget := range budgets {
		assert.Equal(t, m.pods[short(budget.Name)].Labels, budget.Spec.Selector.MatchLabels)
	}
	for _, policy := range list[networkingv1.NetworkPolicy](k, namespace, "networkpolicies") {
		assert.Equal(t, m.pods["nats"].Labels, policy.Spec.PodSelector.MatchLabels)
	}
	for _, autoscaler := range list[autoscalingv2.HorizontalPodAutoscaler](k, namespace, "horizontalpodautoscalers") {
		assert.Equal(t, prefix+"worker", autoscaler.Spec.ScaleTargetRef.Name)
	}
	return m
}

// admit does a controller's part. Pod Security is enforced on pods, and not on the workloads that make them.
func (k *kubernetes) admit(namespace string, spec corev1.PodSpec) rig.Result {
	if spec.Containers[0].Name == "nats" {
		claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		spec.Volumes = append(slices.Clone(spec.Volumes), corev1.Volume{Name: "data", VolumeSource: claim})
	}
	pod, err := json.Marshal(corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec})
	require.NoError(k.t, err)
	return k.try(string(pod), "kubectl", "-n", namespace, "create", "--dry-run=server", "--validate=false", "-f", "-")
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
	for _, from := range spec.EnvFrom {
		maps.Copy(c.env, m.secrets[from.SecretRef.Name])
	}
	for _, v := range spec.Env {
		switch {
		case v.ValueFrom == nil:
			c.env[v.Name] = regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(v.Value, func(name string) string { return c.env[strings.Trim(name, "$()")] })
		case v.ValueFrom.SecretKeyRef != nil:
			c.env[v.Name] = m.secrets[v.ValueFrom.SecretKeyRef.Name][v.ValueFrom.SecretKeyRef.Key]
		case v.ValueFrom.FieldRef.FieldPath == "metadata.name":
			c.env[v.Name], _, _ = strings.Cut(host, ".")
		}
		require.NotEmpty(m.t, c.env[v.Name], v.Name)
	}
	for _, mount := range spec.VolumeMounts {
		dir := m.t.TempDir()
		c.mounts[mount.MountPath] = dir
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name {
				for name, text := range m.files(volume) {
					require.NoError(m.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
				}
			}
		}
	}
	return c
}

func (m *manifests) files(volume corev1.Volume) map[string]string {
	if volume.ConfigMap != nil {
		return m.configMaps[volume.ConfigMap.Name]
	}
	all := m.secrets[volume.Secret.SecretName]
	if volume.Secret.Items == nil {
		return all
	}
	chosen := map[string]string{}
	for _, item := range volume.Secret.Items {
		chosen[item.Path] = all[item.Key]
	}
	return chosen
}

func (m *manifests) awaitProbes(pod *corev1.PodTemplateSpec, host string) {
	c := &pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		rig.AwaitOK(m.t, "http://"+m.address(host, portNamed(m.t, pod, probe.HTTPGet.Port.StrVal))+probe.HTTPGet.Path)
	}
}

// startNATS returns the host of the first server.
func (m *manifests) startNATS() string {
	set := m.statefulSets[0]
	var servers []string
	for i := range *set.Spec.Replicas {
		servers = append(servers, fmt.Sprintf("%s-%d.%s", set.Name, i, set.Spec.ServiceName))
		m.start(rig.NATSBinary(m.t), m.container(m.pods["nats"], servers[i]))
	}
	for _, host := range servers {
		m.awaitProbes(m.pods["nats"], host)
	}
	return servers[0]
}

func (m *manifests) startServices(names ...string) (stop func()) {
	var services []*rig.Process
	for _, name := range names {
		pod := m.pods[name]
		services = append(services, m.start(rig.Hookrail(m.t), m.container(pod, name)))
		m.awaitProbes(pod, name)
		if port := pod.Annotations["prometheus.io/port"]; port != "" {
			rig.AwaitOK(m.t, "http://"+m.address(name, port)+"/metrics")
		}
	}
	return func() {
		for _, service := range services {
			assert.Zero(m.t, service.Stop())
		}
	}
}
