package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Prefix starts the key of each of our labels and annotations.
const Prefix = "dask.terraform.local/"

// Our labels.
const (
	ClusterLabel = Prefix + "cluster"
	// NamespaceLabel is the cluster's own namespace, also on its objects in others.
	NamespaceLabel = Prefix + "namespace"
	PartLabel      = Prefix + "part"
	PoolLabel      = Prefix + "pool"
	ReplicaLabel   = Prefix + "replica"
	RevisionLabel  = Prefix + "revision"
	ProcessesLabel = Prefix + "processes"
)

// The values of PartLabel, some of which also end the names of objects.
const (
	Head    = "head"
	Replica = "replica"
	Record  = "record"
	Worker  = "worker"
	Anchor  = "anchor"
)

// Cluster names the objects of one Dask cluster.
type Cluster struct {
	API
	Name string
}

// ObjectName ends in one of a few words without a hyphen, so no two clusters share a name.
func (c Cluster) ObjectName(part string) string { return "dask-" + c.Name + "-" + part }

// RecordName has dots, since keys hold pools' names, which may have hyphens.
func (c Cluster) RecordName(key string) string { return "dask-" + c.Name + "." + key }

// HeadHost is the name of the head's Service, for any pod of the Kubernetes cluster.
func (c Cluster) HeadHost() string { return c.ObjectName(Head) + "." + c.Namespace + ".svc" }

// HeadAccount is the ServiceAccount that has the head's Role.
func (c Cluster) HeadAccount(cluster *spec.Cluster) string {
	return cmp.Or(cluster.OnKubernetes().ServiceAccount, c.ObjectName(Head))
}

// Labels mark an object as a part of this cluster.
func (c Cluster) Labels(part string) map[string]string {
	return map[string]string{
		ClusterLabel: c.Name, NamespaceLabel: c.Namespace, PartLabel: part,
		"app.kubernetes.io/name": "dask", "app.kubernetes.io/instance": c.Name, "app.kubernetes.io/managed-by": fieldManager,
	}
}

// Selector matches all the cluster's objects, or with a part, those of that part.
func (c Cluster) Selector(part string) string {
	selector := fmt.Sprintf("%s=%s,%s=%s", ClusterLabel, c.Name, NamespaceLabel, c.Namespace)
	if part != "" {
		selector += "," + PartLabel + "=" + part
	}
	return selector
}

// CheckOwned refuses to touch an object that only shares a name with one of ours.
func (c Cluster) CheckOwned(kind Kind, object metav1.Object) error {
	if labels := object.GetLabels(); labels[ClusterLabel] != c.Name || labels[NamespaceLabel] != c.Namespace {
		return fmt.Errorf("%s %s/%s exists and is not this cluster's; give the cluster another name",
			kind.Name, object.GetNamespace(), object.GetName())
	}
	return nil
}

// ReadAnchor returns the ConfigMap that owns all the cluster's objects in its
// namespace. Deleting it removes them, which lets a head with few rights clean up.
func (c Cluster) ReadAnchor(ctx context.Context) (*corev1.ConfigMap, error) {
	anchor := &corev1.ConfigMap{}
	if err := c.Get(ctx, ConfigMaps, c.ObjectName(Anchor), anchor); err != nil {
		return nil, err
	}
	return anchor, c.CheckOwned(ConfigMaps, anchor)
}

// Meta starts an object of the cluster. Its owner may be nil.
func (c Cluster) Meta(name, part string, ownerKind Kind, owner metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: c.Labels(part)}
	if owner != nil {
		// kubectl drain and node autoscalers refuse to evict a pod that has no controller.
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: ownerKind.APIVersion, Kind: ownerKind.Name, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
		}}
	}
	return meta
}

// Merge lays maps over each other, the last on top.
func Merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
