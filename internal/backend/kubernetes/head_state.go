package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// crashesAllowed is how many restarts are bad luck, which the kubelet mends by itself.
	crashesAllowed = 2
	// pullPatience outlasts a registry's hiccup, or a right that was granted just now.
	pullPatience = 2 * time.Minute
)

var noSuchImage = regexp.MustCompile(`not found|manifest unknown|InvalidImageName|ErrImageNeverPull`)

func dead(code spec.Code, format string, args ...any) backend.Head {
	return backend.Head{Cause: spec.Problem{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func pending(format string, args ...any) backend.Head {
	return backend.Head{Alive: true, Pending: true, Cause: spec.Problem{Code: spec.HeadPending, Message: fmt.Sprintf(format, args...)}}
}

func (s *site) Head(ctx context.Context, cluster string) (backend.Head, error) {
	c, err := s.connect(ctx, cluster)
	if err != nil {
		return backend.Head{}, err
	}
	deployment, pod, err := c.headPod(ctx)
	name := fmt.Sprintf("Deployment %s/%s", c.Namespace, c.ObjectName(kube.Head))
	switch {
	case err != nil:
		return backend.Head{}, err
	case deployment == nil || deployment.DeletionTimestamp != nil:
		return dead(spec.HeadDead, "%s is gone", name), nil
	case *deployment.Spec.Replicas != 1:
		return dead(spec.HeadDead, "%s was scaled to %d", name, *deployment.Spec.Replicas), nil
	case pod != nil:
		return c.judgePod(ctx, pod)
	}
	// A Deployment whose pod is refused still says that it is progressing.
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			if kube.OverQuota(condition.Message) {
				return pending("%s", condition.Message), nil
			}
			head := dead(spec.LaunchRefused, "%s", condition.Message)
			head.Cause.Mend = "Change the cluster's kubernetes settings, or the namespace's quota or policy."
			return head, nil
		}
	}
	return pending("%s has no pod yet", name), nil
}

func (c connected) judgePod(ctx context.Context, pod *corev1.Pod) (backend.Head, error) {
	if pod.Spec.NodeName == "" {
		return pending("pod %s has no node: %s", pod.Name, cmp.Or(kube.Unschedulable(pod), "it is new")), nil
	}
	var warnings []corev1.Event
	if pod.Status.Phase == corev1.PodPending {
		var err error
		if warnings, err = kube.List[corev1.Event](ctx, c.API, kube.Events, "", kube.PodWarnings+",involvedObject.name="+pod.Name); err != nil {
			return backend.Head{}, err
		}
	}
	if problem := kube.Blocked(pod, warnings, c.PullHint); problem != nil {
		if problem.Code == spec.ImagePullFailed && !noSuchImage.MatchString(problem.Message) && time.Since(pod.CreationTimestamp.Time) < pullPatience {
			return backend.Head{Alive: true, Pending: true, Cause: *problem}, nil
		}
		if problem.Code == spec.ReplicaFailed {
			problem.Code = spec.HeadDead
		}
		return backend.Head{Cause: *problem}, nil
	}

	for _, name := range []string{kube.SchedulerContainer, kube.Head} {
		status := kube.ContainerStatus(pod, name)
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if ended == nil || status.Ready {
			continue
		}
		// A head that cannot start leaves its problem as its last message.
		var head backend.Head
		if json.Unmarshal([]byte(ended.Message), &head.Cause) == nil && head.Cause.Code != "" {
			return head, nil
		}
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" && status.RestartCount >= crashesAllowed {
			head = dead(spec.HeadDead, "pod %s: CrashLoopBackOff: %s", pod.Name, kube.DescribeEnd(name, ended))
			if head.Cause.LogTail = ended.Message; ended.Reason == kube.OutOfMemory {
				head.Cause.Mend = "Raise kubernetes.head_memory."
			}
			return head, nil
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			return pending("pod %s: %s", pod.Name, cmp.Or(kube.Creating(pod, warnings), waiting.Reason)), nil
		}
	}
	if pod.Status.Phase == corev1.PodPending {
		return pending("pod %s is starting", pod.Name), nil
	}
	return backend.Head{Alive: true}, nil
}
