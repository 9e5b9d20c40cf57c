package kubernetes

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// clientNamespacesKey lists, in the anchor, the other namespaces that may hold
// objects of ours. An owner cannot reach across namespaces, so this is how they are found again.
const clientNamespacesKey = "client-namespaces"

func (s *site) Outfit(ctx context.Context, cluster *spec.Cluster) error {
	c, err := s.connect(ctx, cluster.Name)
	if err != nil {
		return err
	}
	wanted := c.clientNamespaces(cluster)
	var dropped []string
	anchor, err := c.editAnchor(ctx, func(listed []string) []string {
		dropped = slices.DeleteFunc(listed, func(namespace string) bool { return slices.Contains(wanted, namespace) })
		return slices.Concat(wanted, dropped)
	})
	if err != nil {
		return err
	}

	// Kubernetes checks a binding against its Role, so the Roles come first.
	fixtures := c.fixtures(cluster, anchor)
	for _, bindings := range []bool{false, true} {
		round := slices.DeleteFunc(slices.Clone(fixtures), func(f fixture) bool { return (f.kind == kube.RoleBindings) != bindings })
		if err := each(round, func(_ int, f fixture) error { return c.install(ctx, f) }); err != nil {
			return err
		}
	}

	if cluster.OnKubernetes().Expose == nil {
		err = c.deleteOwned(ctx, c.Namespace, kube.Services, c.ObjectName(externalPart))
	}
	if err = errors.Join(err, c.leaveNamespaces(ctx, dropped)); err == nil && len(dropped) > 0 {
		_, err = c.editAnchor(ctx, func([]string) []string { return wanted })
	}
	return err
}

func (c connected) editAnchor(ctx context.Context, change func(namespaces []string) []string) (*corev1.ConfigMap, error) {
	for {
		anchor, err := c.ReadAnchor(ctx)
		if err != nil {
			return nil, err
		}
		listed := strings.Join(change(strings.Fields(anchor.Data[clientNamespacesKey])), " ")
		if listed == anchor.Data[clientNamespacesKey] {
			return anchor, nil
		}
		anchor.Data = kube.Merge(anchor.Data, map[string]string{clientNamespacesKey: listed})
		if err := c.Update(ctx, kube.ConfigMaps, anchor); !errors.Is(err, backend.ErrConflict) {
			return anchor, err
		}
	}
}

func (c connected) install(ctx context.Context, f fixture) error {
	api, present := c.In(f.namespace), &unstructured.Unstructured{}
	err := api.Get(ctx, f.kind, f.object.GetName(), present)
	if err == nil {
		err = c.CheckOwned(f.kind, present)
	}
	switch {
	case err != nil || f.kind != kube.Services:
	case present.GetLabels()[exposeLabel] != f.object.GetLabels()[exposeLabel]:
		// Changed in place, it would keep its old address for a while, and might be public in between.
		err = c.deleteAll(ctx, c.Selector(f.object.GetLabels()[kube.PartLabel]), kube.Services)
	case difference(f.object, present) != "":
		// Apply would keep a port or a selector that someone else added.
		err = c.replaceServiceSpec(ctx, f)
	}
	if err != nil && !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	return api.Apply(ctx, f.kind, f.object)
}

func (c connected) replaceServiceSpec(ctx context.Context, f fixture) error {
	wanted, service := f.object.(*corev1.Service).Spec, &corev1.Service{}
	if err := c.Get(ctx, kube.Services, f.object.GetName(), service); err != nil {
		return err
	}
	service.Spec.Type, service.Spec.Ports, service.Spec.Selector = wanted.Type, wanted.Ports, wanted.Selector
	service.Spec.LoadBalancerSourceRanges = wanted.LoadBalancerSourceRanges
	service.Annotations = kube.Merge(service.Annotations, f.object.GetAnnotations())
	return c.Update(ctx, kube.Services, service)
}

func (c connected) deleteOwned(ctx context.Context, namespace string, kind kube.Kind, name string) error {
	api, present := c.In(namespace), &unstructured.Unstructured{}
	err := api.Get(ctx, kind, name, present)
	if err == nil && c.CheckOwned(kind, present) == nil {
		return api.Delete(ctx, kind, name, metav1.DeleteOptions{})
	}
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
}

func (c connected) leaveNamespaces(ctx context.Context, namespaces []string) error {
	return each(namespaces, func(_ int, namespace string) error {
		return each(c.clientFixtures(namespace, &spec.Cluster{}), func(_ int, f fixture) error {
			// A namespace that was mistyped or deleted is closed to us, and must not block all else for ever.
			if err := c.deleteOwned(ctx, namespace, f.kind, f.object.GetName()); !errors.Is(err, backend.ErrForbidden) {
				return err
			}
			return nil
		})
	})
}
