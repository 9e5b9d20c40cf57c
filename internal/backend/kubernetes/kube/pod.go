package kube

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// What the pods and the daskd in them agree on.
const (
	Daskd = "/usr/local/bin/daskd"
	// ScratchDir is private to the container that runs users' code.
	ScratchDir = "/var/lib/daskd"
	// LinkDir is all that the head's two containers share.
	LinkDir = "/run/daskd"
	// LaunchDir holds a replica's Secret.
	LaunchDir = "/etc/daskd"

	PodIPVariable    = "DASKD_POD_IP"
	PodNameVariable  = "DASKD_POD_NAME"
	PullHintVariable = "DASKD_PULL_HINT"

	SchedulerPort = 8786
	ControlPort   = 8788

	SchedulerContainer = "scheduler"
)

// Images often run as root, which Pod Security's restricted level forbids.
const userID = 1000

// Container runs daskd under Pod Security's restricted level. It has a memory
// limit but none on CPU, which would only slow tasks while the node has time to spare.
func Container(name, image string, cores float64, memory int64, args ...string) corev1.Container {
	// The kernel rounds a limit down to whole pages, and Dask would take that for the worker's.
	const mebibyte = 1 << 20
	bytes := *resource.NewQuantity((memory+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI)
	return corev1.Container{
		Name: name, Image: image, Command: append([]string{Daskd}, args...),
		Env: []corev1.EnvVar{fromField(PodIPVariable, "status.podIP"), fromField(PodNameVariable, "metadata.name")},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(math.Ceil(cores*1000-1e-6)), resource.DecimalSI),
				corev1.ResourceMemory: bytes,
			},
			Limits: corev1.ResourceList{corev1.ResourceMemory: bytes},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		// The end of the log then comes with the pod's status, at no further call.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func fromField(variable, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}

// Mount adds a volume to a pod, for one of its containers.
func Mount(pod *corev1.Pod, container *corev1.Container, mount corev1.VolumeMount, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	container.VolumeMounts = append(container.VolumeMounts, mount)
}

// EmptyDir is a folder that lasts as long as its pod.
func EmptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

// Furnish adds the user's settings to a pod, and the container in which their
// code runs. No container gets an API token unless it mounts one itself.
func Furnish(pod *corev1.Pod, container corev1.Container, settings spec.Pod) {
	pod.Labels, pod.Annotations = Merge(settings.Labels, pod.Labels), Merge(pod.Annotations, settings.Annotations)
	s := &pod.Spec
	s.NodeSelector = Merge(s.NodeSelector, settings.NodeSelector)
	s.AutomountServiceAccountToken, s.EnableServiceLinks = new(false), new(false)
	s.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(userID)), RunAsGroup: new(int64(userID)), FSGroup: new(int64(userID)),
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if settings.ServiceAccount != "" {
		s.ServiceAccountName = settings.ServiceAccount
	}
	for _, t := range settings.Tolerations {
		s.Tolerations = append(s.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect),
		})
	}
	for _, name := range settings.ImagePullSecrets {
		s.ImagePullSecrets = append(s.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, name := range settings.EnvFromSecrets {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{
			SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		})
	}
	Mount(pod, &container, corev1.VolumeMount{Name: "scratch", MountPath: ScratchDir}, EmptyDir())
	claims := map[string]string{}
	for i, v := range settings.Volumes {
		mount := corev1.VolumeMount{Name: fmt.Sprint("volume-", i), MountPath: v.MountPath, SubPath: v.SubPath, ReadOnly: v.ReadOnly}
		// A pod that lists one claim as two volumes never starts.
		if name, listed := claims[v.Claim]; listed && v.Claim != "" {
			mount.Name = name
			container.VolumeMounts = append(container.VolumeMounts, mount)
			continue
		}
		claims[v.Claim] = mount.Name
		Mount(pod, &container, mount, volumeSource(v))
	}
	s.Containers = append(s.Containers, container)
}

func volumeSource(v spec.Volume) corev1.VolumeSource {
	switch {
	case v.Secret != "":
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: v.Secret}}
	case v.ConfigMap != "":
		return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: v.ConfigMap}}}
	case v.Claim != "":
		return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Claim}}
	default:
		return EmptyDir()
	}
}

// Patch applies a user's strategic merge patch. The pod keeps its name, its
// owner and our labels, without which it could not be found again.
func Patch(pod *corev1.Pod, patch string) (*corev1.Pod, error) {
	if strings.TrimSpace(patch) == "" {
		return pod, nil
	}
	original, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	changes, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		changes, err = strategicpatch.StrategicMergePatch(original, changes, corev1.Pod{})
	}
	patched := &corev1.Pod{}
	if err == nil {
		err = yaml.UnmarshalStrict(changes, patched)
	}
	if err != nil {
		return nil, fmt.Errorf("pod_patch is not a patch of a Pod, which starts with metadata or spec: %w", err)
	}
	patched.Name, patched.Namespace, patched.OwnerReferences = pod.Name, pod.Namespace, pod.OwnerReferences
	patched.Labels = Merge(patched.Labels)
	for key, value := range pod.Labels {
		if strings.HasPrefix(key, Prefix) {
			patched.Labels[key] = value
		}
	}
	return patched, nil
}
