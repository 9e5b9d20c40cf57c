package inside

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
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
	launch.GPUs = backend.FirstDevices(launch.Pool.GPUs)
	data, err := json.Marshal(launchFile{launch, net.JoinHostPort(podIP(), port), net.JoinHostPort(c.HeadHost(), port)})
	return &corev1.Secret{
		ObjectMeta: c.Meta(pod.Name, kube.Replica, kube.Pods, pod), Immutable: new(true), Data: map[string][]byte{kube.SecretKey: data},
	}, err
}
