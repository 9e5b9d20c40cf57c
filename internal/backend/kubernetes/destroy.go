package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	firstGoneCheck = 50 * time.Millisecond
	lastGoneCheck  = 2 * time.Second
)

// deleteAll deletes the objects that match, and waits until there are none. If
// the time runs out, it names what is left and what holds it.
func (c connected) deleteAll(ctx context.Context, selector string, kinds ...kube.Kind) error {
	var left []string
	waiting := progress.For("Kubernetes to remove %s", selector)
	defer waiting.End()
	for delay := firstGoneCheck; ; delay = min(delay*5/4, lastGoneCheck) {
		found := make([][]string, len(kinds))
		err := each(kinds, func(i int, kind kube.Kind) error {
			objects, err := kube.List[metav1.PartialObjectMetadata](ctx, c.API, kind, selector, "")
			for _, object := range objects {
				what := fmt.Sprintf("%s %s/%s", kind.Name, c.Namespace, object.Name)
				if len(object.Finalizers) > 0 {
					what += " with finalizer " + strings.Join(object.Finalizers, ", ")
				}
				found[i] = append(found[i], what)
				if err == nil {
					err = c.remove(ctx, kind, object)
				}
			}
			return err
		})
		if err == nil {
			if left = slices.Concat(found...); len(left) == 0 {
				return nil
			}
			waiting.Note("%s left, such as %s", spec.Count(len(left), "object"), left[0])
		} else if ctx.Err() == nil {
			return err
		}
		if !wait.For(ctx, delay) {
			const shown = 5
			return fmt.Errorf("%d objects are still there, such as %s; once they are gone, destroy again: %w",
				len(left), strings.Join(left[:min(len(left), shown)], "; "), ctx.Err())
		}
	}
}

func (c connected) remove(ctx context.Context, kind kube.Kind, object metav1.PartialObjectMetadata) error {
	grace := object.DeletionGracePeriodSeconds
	switch {
	case kind == kube.Pods && (grace == nil || *grace > 1):
		return c.DeletePod(ctx, object.Name)
	case object.DeletionTimestamp == nil:
		return c.Delete(ctx, kind, object.Name, metav1.DeleteOptions{})
	}
	return nil
}

func (s *site) Sweep(ctx context.Context, cluster, pool string) error {
	c, err := s.connect(ctx, cluster)
	if err == nil {
		err = c.deleteAll(ctx, c.Selector(kube.Replica)+","+kube.PoolLabel+"="+pool, kube.Pods)
	}
	if err != nil {
		return err
	}
	return s.removeNodePools(ctx, cluster, pool, "")
}

// Destroy deletes each object itself, and does not count on the garbage collector having done so.
func (s *site) Destroy(ctx context.Context, cluster string) error {
	c, err := s.connect(ctx, cluster)
	if err != nil {
		return err
	}
	all := c.Selector("")
	// With its rights gone first, a head that is still ending can start nothing more.
	if err := c.deleteAll(ctx, all, kube.Deployments, kube.RoleBindings); err != nil {
		return err
	}
	if err := c.deleteAll(ctx, all, kube.ReplicaSets, kube.Pods, kube.Services, kube.Roles, kube.ServiceAccounts); err != nil {
		return err
	}
	anchors, err := kube.List[corev1.ConfigMap](ctx, c.API, kube.ConfigMaps, c.Selector(kube.Anchor), "")
	for _, anchor := range anchors {
		err = errors.Join(err, c.leaveNamespaces(ctx, strings.Fields(anchor.Data[clientNamespacesKey])))
	}
	if err := errors.Join(err, s.removeNodePools(ctx, cluster, "", "")); err != nil {
		return err
	}
	// The records go last, so that a destroy that is cut short is found again.
	return c.deleteAll(ctx, all, kube.Secrets, kube.ConfigMaps)
}
