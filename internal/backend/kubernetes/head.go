package kubernetes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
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
	if err := c.deleteAll(patience, c.Selector(kube.Head), kube.ReplicaSets, kube.Pods); err != nil && patience.Err() == nil {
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

// CheckHead has the API server and its admission judge the head's pod, and store nothing.
func (s *site) CheckHead(ctx context.Context, cluster *spec.Cluster) error {
	c, err := s.connect(ctx, cluster.Name)
	if err != nil {
		return err
	}
	pod, err := c.headTemplate(cluster, "trial")
	if err != nil {
		return err
	}
	pod.GenerateName = c.ObjectName(kube.Head) + "-"
	// The old head still counts against a quota, and our own account may be about to be made.
	if err = c.TryCreate(ctx, kube.Pods, pod); err == nil || kube.OverQuota(err.Error()) || strings.Contains(err.Error(), `"`+c.ObjectName(kube.Head)+`" not found`) {
		return nil
	}
	return fmt.Errorf("the new head would be refused, so nothing was changed: %w", err)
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
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Labels[startLabel] != deployment.Spec.Template.Labels[startLabel]
	})
	return deployment, kube.NewestLive(pods), err
}
