package kubernetes

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	controlPortName = "control"
	// The container with the control loop needs little. The scheduler's has the size that users set.
	controlCores  = 0.05
	controlMemory = 256 << 20
	tokenDir      = "/var/run/secrets/kubernetes.io/serviceaccount"
	// startSeconds allows for importing Dask from a slow disk.
	startSeconds    = 600
	deadNodeSeconds = 60
)

// spotLabels mark the nodes that GKE, EKS, Karpenter and AKS may take back.
var spotLabels = [][2]string{
	{"cloud.google.com/gke-spot", "true"}, {"cloud.google.com/gke-preemptible", "true"},
	{"eks.amazonaws.com/capacityType", "SPOT"}, {"karpenter.sh/capacity-type", "spot"},
	{"kubernetes.azure.com/scalesetpriority", "spot"},
}

// headTemplate has two containers. Any client can run code in the scheduler's
// Python, so only the other one has the API token, and through it the CA's key.
func (c connected) headTemplate(cluster *spec.Cluster, start string) (*corev1.Pod, error) {
	settings, name := cluster.OnKubernetes(), c.Namespace+"/"+c.Name
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels: kube.Merge(c.Labels(kube.Head), map[string]string{startLabel: start}),
			Annotations: map[string]string{
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true",
				"kubectl.kubernetes.io/default-container": kube.Head,
			},
		},
		Spec: corev1.PodSpec{ServiceAccountName: c.ObjectName(kube.Head), TerminationGracePeriodSeconds: new(int64(2))},
	}
	// Autopilot puts a pod on a spot node only if it asks.
	if !c.Autopilot {
		pod.Spec.Affinity = offSpotNodes()
	}

	head := kube.Container(kube.Head, cluster.Image, controlCores, controlMemory, "head", "--kubernetes", name)
	head.Env = append(head.Env, corev1.EnvVar{Name: kube.PullHintVariable, Value: c.PullHint})
	head.Ports = []corev1.ContainerPort{{Name: controlPortName, ContainerPort: kube.ControlPort}}
	head.SecurityContext.ReadOnlyRootFilesystem = new(true)
	listening := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(kube.ControlPort)}}
	head.StartupProbe = &corev1.Probe{ProbeHandler: listening, PeriodSeconds: 1, FailureThreshold: startSeconds}
	head.ReadinessProbe = &corev1.Probe{ProbeHandler: listening, PeriodSeconds: 5}
	head.LivenessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{kube.Daskd, "alive"}}},
		PeriodSeconds: 30, TimeoutSeconds: 10,
	}
	link := corev1.VolumeMount{Name: "link", MountPath: kube.LinkDir}
	kube.Mount(pod, &head, link, kube.EmptyDir())
	kube.Mount(pod, &head, corev1.VolumeMount{Name: "token", MountPath: tokenDir, ReadOnly: true}, tokenVolume())
	pod.Spec.Containers = []corev1.Container{head}

	scheduler := kube.Container(kube.SchedulerContainer, cluster.Image, settings.HeadCores, settings.HeadMemory.Bytes(), "scheduler")
	scheduler.Ports = []corev1.ContainerPort{{Name: kube.SchedulerContainer, ContainerPort: schedulerPort(cluster)}}
	// A socket can be connected to through a read-only mount.
	link.ReadOnly = true
	scheduler.VolumeMounts = []corev1.VolumeMount{link}
	kube.Furnish(pod, scheduler, settings.Pod)
	// The default, five minutes, is all the time that replicas wait for a head.
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(deadNodeSeconds)),
		})
	}
	pod, err := kube.Patch(pod, settings.Patch)
	if err == nil && (pod.Spec.AutomountServiceAccountToken == nil || *pod.Spec.AutomountServiceAccountToken || pod.Spec.ShareProcessNamespace != nil) {
		return nil, errors.New("pod_patch must leave the head's automountServiceAccountToken and shareProcessNamespace alone: any client could then read the CA's key")
	}
	return pod, err
}

func offSpotNodes() *corev1.Affinity {
	var term corev1.NodeSelectorTerm
	for _, label := range spotLabels {
		term.MatchExpressions = append(term.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: label[0], Operator: corev1.NodeSelectorOpNotIn, Values: []string{label[1]}})
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	}}
}

func tokenVolume() corev1.VolumeSource {
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
	}}}
}
