package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// PodWarnings selects the events that are the only sign of trouble with a pod's volumes or network.
const PodWarnings = "involvedObject.kind=Pod,type=Warning"

// lateMounts is how often a replica's own Secret, which is made just after its
// pod, may be missed. The kubelet's backoff makes that about 15 seconds.
const lateMounts = 6

// Creating says what holds up a pod whose containers have not started, or is "".
func Creating(pod *corev1.Pod, warnings []corev1.Event) string {
	if pod.Status.Phase != corev1.PodPending || len(warnings) == 0 {
		return ""
	}
	last := slices.MaxFunc(warnings, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return last.Reason + ": " + last.Message
}

// Blocked returns why a pod's containers cannot start, or nil. Kubernetes would
// go on trying for ever. Reasons come in pairs that alternate, and both count.
func Blocked(pod *corev1.Pod, warnings []corev1.Event, pullHint string) *spec.Problem {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		var reason, message string
		if waiting := status.State.Waiting; waiting != nil {
			reason, message = waiting.Reason, waiting.Message
		}
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil && status.State.Running == nil &&
			(ended.Reason == "StartError" || ended.Reason == "ContainerCannotRun") {
			reason, message = "RunContainerError", ended.Message
		}
		problem := &spec.Problem{Message: fmt.Sprintf("pod %s: %s: %s", pod.Name, reason, message)}
		switch reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			problem.Code = spec.ImagePullFailed
			problem.Mend = strings.TrimSpace(spec.Advices[problem.Code].Mend + " " + pullHint)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			problem.Code = spec.ReplicaFailed
			if strings.Contains(message, Daskd) && (strings.Contains(message, "no such file") || strings.Contains(message, "not found")) {
				problem.Code = spec.DaskdMissing
			} else if strings.HasSuffix(message, `" not found`) {
				problem.Code = spec.ObjectMissing
			}
		default:
			continue
		}
		return problem
	}
	for _, event := range warnings {
		message := event.Message
		missing := strings.HasSuffix(message, `" not found`) || strings.Contains(message, "references non-existent")
		late := strings.Contains(message, `"`+pod.Name+`"`) && event.Count < lateMounts
		if pod.Status.Phase == corev1.PodPending && event.Reason == "FailedMount" && missing && !late {
			return &spec.Problem{Code: spec.ObjectMissing, Message: fmt.Sprintf("pod %s: FailedMount: %s", pod.Name, message)}
		}
	}
	return nil
}

// Unschedulable returns the scheduler's reason why a pod has no node, or "".
func Unschedulable(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return strings.TrimSuffix(condition.Reason+": "+condition.Message, ": ")
		}
	}
	return ""
}

// ContainerStatus is zero until the kubelet has reported on the container.
func ContainerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

// DescribeEnd says how a container ended.
func DescribeEnd(name string, ended *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("container %s exited with code %d (%s)", name, ended.ExitCode, ended.Reason)
}

// OutOfMemory is a container's reason when the kernel killed it at its limit.
const OutOfMemory = "OOMKilled"

// OverQuota reports whether a refusal ends by itself once other pods are gone.
func OverQuota(message string) bool { return strings.Contains(message, "exceeded quota") }

// MissingRight returns the problem if RBAC refused a call. Its words name the verb and the resource.
func MissingRight(err error) *spec.Problem {
	if errors.Is(err, backend.ErrForbidden) && strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), " resource ") {
		return &spec.Problem{Code: spec.RightsMissing, Message: err.Error()}
	}
	return nil
}

// NewestLive returns the pod that is the head, of those that might be, or nil.
func NewestLive(pods []corev1.Pod) (newest *corev1.Pod) {
	for i, pod := range pods {
		live := pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
		if live && (newest == nil || cmp.Or(pod.CreationTimestamp.Compare(newest.CreationTimestamp.Time), cmp.Compare(pod.Name, newest.Name)) > 0) {
			newest = &pods[i]
		}
	}
	return newest
}
