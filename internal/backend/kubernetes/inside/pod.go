package inside

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// graceMargin lets a drain that takes all of drain_timeout still end in order.
	graceMargin = 30 * time.Second
	// spotGrace is all that GKE gives a pod on a node that it takes back.
	spotGrace = 15 * time.Second

	spotLabel        = "cloud.google.com/gke-spot"
	acceleratorLabel = "cloud.google.com/gke-accelerator"
)

func (l *launcher) replicaPod(launch backend.Launch) (*corev1.Pod, error) {
	c, pool, settings := l.head.cluster, &launch.Pool, launch.Pool.OnKubernetes(&launch.Cluster)
	pod := &corev1.Pod{
		TypeMeta: kube.Pods.TypeMeta(), ObjectMeta: c.Meta(l.podName(launch.Name), kube.Replica, kube.ConfigMaps, l.head.anchor),
		Spec: corev1.PodSpec{
			// The control loop replaces a replica that ends, with its backoff and its reasons.
			RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: c.ObjectName(kube.Worker),
			TerminationGracePeriodSeconds: new(int64((pool.DrainTimeout.Value() + graceMargin).Seconds())),
			// The pause process is then the first, and reaps what tasks leave behind.
			ShareProcessNamespace: new(true), NodeSelector: map[string]string{},
		},
	}
	pod.Labels = kube.Merge(pod.Labels, map[string]string{
		kube.PoolLabel: pool.Name, kube.ReplicaLabel: launch.Name, kube.RevisionLabel: launch.Revision, kube.ProcessesLabel: strconv.Itoa(pool.Processes),
	})
	require := func(key, value string) {
		pod.Spec.NodeSelector[key] = value
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
	}
	if gke := pool.GKE; gke != nil {
		if gke.Spot {
			require(spotLabel, "true")
		}
		if gke.Accelerator != "" {
			pod.Spec.NodeSelector[acceleratorLabel] = gke.Accelerator
		}
		if nodePool := pool.NodePool(c.Namespace, c.Name); nodePool != "" {
			require(cloud.NodePoolLabel, nodePool)
			// GKE taints Arm nodes itself, and here the user chose the machine.
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: corev1.LabelArchStable, Operator: corev1.TolerationOpExists})
		}
	}

	worker := kube.Container(kube.Worker, cmp.Or(pool.Image, launch.Cluster.Image), pool.Cores, pool.Memory.Bytes(),
		"replica", "--kubernetes", c.Namespace+"/"+c.Name, launch.Name)
	if pool.GPUs > 0 {
		worker.Resources.Limits[corev1.ResourceName(settings.GPUResource)] = *resource.NewQuantity(int64(pool.GPUs), resource.DecimalSI)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: settings.GPUResource, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
		})
	}
	kube.Mount(pod, &worker, corev1.VolumeMount{Name: "launch", MountPath: kube.LaunchDir, ReadOnly: true},
		corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: pod.Name}})
	kube.Furnish(pod, worker, settings.Pod)
	pod, err := kube.Patch(pod, settings.Patch)
	if err == nil && pod.Spec.ServiceAccountName == c.HeadAccount(&launch.Cluster) {
		return nil, fmt.Errorf("the pool has the head's service account, %s, which may read the cluster's CA; give it another", pod.Spec.ServiceAccountName)
	}
	return pod, err
}

// launchFile is what a replica finds in its Secret.
type launchFile struct {
	backend.Launch
	// FirstHead is the pod that started the replica, which spares it a lookup. Head is the Service.
	FirstHead string `json:"first_head"`
	Head      string `json:"head"`
}

func (l *launcher) launchSecret(launch backend.Launch, pod *corev1.Pod) (*corev1.Secret, error) {
	c, port := l.head.cluster, strconv.Itoa(kube.ControlPort)
	// A container sees only its own GPUs, numbered from 0.
	for gpu := range launch.Pool.GPUs {
		launch.GPUs = append(launch.GPUs, strconv.Itoa(gpu))
	}
	data, err := json.Marshal(launchFile{launch, net.JoinHostPort(podIP(), port), net.JoinHostPort(c.HeadHost(), port)})
	return &corev1.Secret{
		ObjectMeta: c.Meta(pod.Name, kube.Replica, kube.Pods, pod), Immutable: new(true), Data: map[string][]byte{kube.SecretKey: data},
	}, err
}

// describe reads the worker container's own state, since a sidecar may keep the pod running.
func describe(pod *corev1.Pod, warnings []corev1.Event, pullHint string) backend.Replica {
	processes, _ := strconv.Atoi(pod.Labels[kube.ProcessesLabel])
	r := backend.Replica{
		Name: pod.Labels[kube.ReplicaLabel], Pool: pod.Labels[kube.PoolLabel], Revision: pod.Labels[kube.RevisionLabel],
		Processes: max(processes, 1), Phase: spec.Ended, Evicted: pod.DeletionTimestamp != nil,
	}
	if seconds := pod.DeletionGracePeriodSeconds; seconds != nil {
		r.Grace = time.Duration(*seconds) * time.Second
	} else if pod.Spec.NodeSelector[spotLabel] == "true" {
		r.Grace = spotGrace
	}

	ended, disruption := kube.ContainerStatus(pod, kube.Worker).State.Terminated, disruptionOf(pod)
	switch r.Failure = kube.Blocked(pod, warnings, pullHint); {
	case r.Failure != nil:
		r.Reason = r.Failure.Message
	case ended != nil:
		r.Reason, r.LogTail = disruption+kube.DescribeEnd(kube.Worker, ended), strings.TrimSpace(ended.Message)
		// A container that exits in order may have outlived a worker that was killed for memory long before.
		if ended.Reason == kube.OutOfMemory && ended.ExitCode != 0 {
			r.Failure = &spec.Problem{Code: spec.OutOfMemory, Message: "pod " + pod.Name + ": " + r.Reason}
		}
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		r.Reason = cmp.Or(strings.TrimSuffix(disruption, "; "), "its pod has ended")
	case pod.Spec.NodeName == "" && r.Evicted:
		r.Reason = "its pod was deleted before it had a node"
	case r.Evicted && time.Since(pod.DeletionTimestamp.Time) > graceMargin:
		r.Reason = disruption + "its pod was deleted, and its node does not answer"
	case pod.Spec.NodeName == "":
		r.Phase, r.Reason = spec.Queued, kube.Unschedulable(pod)
	default:
		r.Phase, r.Reason = spec.Running, kube.Creating(pod, warnings)
	}
	return r
}

// disruptionOf says what outside a pod ended it, as the start of a sentence.
func disruptionOf(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return pod.Status.Reason + ": " + pod.Status.Message + "; "
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return condition.Reason + ": " + condition.Message + "; "
		}
	}
	return ""
}
