package inside

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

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
