package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// startLabel tells the pods of one Deployment from those of the one before.
	startLabel = kube.Prefix + "start"
	// oldHeadPatience lets the old pod free its quota and volumes. The lease is
	// what keeps it from acting, so a node that does not answer blocks nothing.
	oldHeadPatience = 10 * time.Second
)

// StartHead makes a new Deployment, so that no condition of the old one is taken for the new one's.
// The image holds daskd, so there is no runtime to deliver.
func (s *site) StartHead(ctx context.Context, cluster *spec.Cluster, _ backend.Runtime) error {
	c, err := s.connect(ctx, cluster.Name)
	if err != nil {
		return err
	}
	anchor, err := c.ReadAnchor(ctx)
	if err != nil {
		return err
	}
	pod, err := c.headTemplate(cluster, strings.ToLower(rand.Text()))
	if err != nil {
		return err
	}
	if err := c.deleteOwned(ctx, c.Namespace, kube.Deployments, c.ObjectName(kube.Head)); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, oldHeadPatience)
	defer cancel()
	if err := c.awaitGone(patience, c.Selector(kube.Head), false, kube.Pods); err != nil && patience.Err() == nil {
		return err
	}
	return c.Create(ctx, kube.Deployments, &appsv1.Deployment{
		ObjectMeta: c.Meta(c.ObjectName(kube.Head), kube.Head, kube.ConfigMaps, anchor),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)), Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Selector: &metav1.LabelSelector{MatchLabels: kube.Merge(c.headSelector(), map[string]string{startLabel: pod.Labels[startLabel]})},
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	})
}

// headPod returns the head's Deployment and its newest pod that is not on its way out. Either may be nil.
func (c connected) headPod(ctx context.Context) (deployment *appsv1.Deployment, newest *corev1.Pod, err error) {
	deployment = &appsv1.Deployment{}
	var pods []corev1.Pod
	err = each([]func() error{
		func() error { return c.Get(ctx, kube.Deployments, c.ObjectName(kube.Head), deployment) },
		func() (err error) {
			pods, err = kube.List[corev1.Pod](ctx, c.API, kube.Pods, c.Selector(kube.Head), "")
			return err
		},
	}, func(_ int, call func() error) error { return call() })
	if errors.Is(err, backend.ErrNotFound) {
		return nil, nil, nil
	}
	for i, pod := range pods {
		live := pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
		if live && pod.Labels[startLabel] == deployment.Spec.Template.Labels[startLabel] &&
			(newest == nil || newest.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			newest = &pods[i]
		}
	}
	return deployment, newest, err
}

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
	var mountFailures []string
	if pod.Status.Phase == corev1.PodPending {
		events, err := kube.List[corev1.Event](ctx, c.API, kube.Events, "", kube.FailedMounts+",involvedObject.name="+pod.Name)
		if err != nil {
			return backend.Head{}, err
		}
		for _, event := range events {
			mountFailures = append(mountFailures, event.Message)
		}
	}
	if problem := kube.Blocked(pod, mountFailures, c.PullHint); problem != nil {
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
			return pending("pod %s: %s", pod.Name, strings.Join(append([]string{waiting.Reason}, mountFailures...), ": ")), nil
		}
	}
	if pod.Status.Phase == corev1.PodPending {
		return pending("pod %s is starting", pod.Name), nil
	}
	return backend.Head{Alive: true}, nil
}

// crashesAllowed is how many restarts are bad luck, which the kubelet mends by itself.
const crashesAllowed = 2
