// Package inside is the Kubernetes backend as daskd sees it from its pods.
// While nothing changes, a head makes no call beyond its open watches.
package inside

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// Head is a head's place in its namespace. It is its backend.Seat.
type Head struct {
	cluster kube.Cluster
	anchor  *corev1.ConfigMap
	// lost is set once another head holds the lease, or the anchor is gone.
	lost  atomic.Bool
	store *store
}

// TakeSeat takes the lease of a cluster, given as NAMESPACE/NAME, and watches its records until ctx ends.
func TakeSeat(ctx context.Context, name string) (*Head, error) {
	namespace, name, _ := strings.Cut(name, "/")
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	api, err := kube.NewAPI(config, namespace)
	if err != nil {
		return nil, err
	}
	h := &Head{cluster: kube.Cluster{API: api, Name: name}}
	h.store = &store{Store: kube.Store{Cluster: h.cluster}, changed: make(chan struct{}, 1)}

	// The watch begins before the lease is taken, so it sees this head's own write and all that follow.
	var held bool
	_, err = watch(ctx, api, kube.ConfigMaps, &corev1.ConfigMap{}, h.cluster.Selector(""), "", func(m *corev1.ConfigMap, deleted bool) {
		if m.Name == h.cluster.ObjectName(kube.Anchor) {
			ours := !deleted && m.Data[holderKey] == podName()
			held = held || ours
			h.lost.Store(held && !ours)
		}
		if m.Name != h.cluster.RecordName(backend.HeadKey) || deleted {
			wait.Signal(h.store.changed)
		}
	})
	for _, secret := range []string{backend.AuthoritySecret, backend.AccessSecret, backend.ViewerSecret} {
		if err == nil {
			_, err = watch(ctx, api, kube.Secrets, &corev1.Secret{}, "", "metadata.name="+h.cluster.ObjectName(secret), func(_ *corev1.Secret, deleted bool) {
				if deleted {
					wait.Signal(h.store.changed)
				}
			})
		}
	}
	if err == nil {
		err = h.takeLease(ctx)
	}
	return h, err
}

// Store is also a backend.Watcher.
func (h *Head) Store() backend.Store { return h.store }

// Addresses implements backend.Seat. A tunnel arrives on the pod's loopback.
func (h *Head) Addresses() backend.Addresses {
	return backend.Addresses{
		Control: ":" + strconv.Itoa(kube.ControlPort), Hosts: []string{podIP(), "127.0.0.1"},
		SchedulerPort: kube.SchedulerPort, ClientHost: h.cluster.HeadHost(),
	}
}

func podIP() string   { return os.Getenv(kube.PodIPVariable) }
func podName() string { return os.Getenv(kube.PodNameVariable) }

// Abandon has Kubernetes remove the whole cluster.
func (h *Head) Abandon(ctx context.Context) error {
	return h.cluster.Delete(ctx, kube.ConfigMaps, h.anchor.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &h.anchor.UID}})
}

// Announce has nothing to do: the port is fixed, and the Service finds the pod.
func (*Head) Announce(string) error { return beat() }

// Leased implements backend.Seat. The head's loop calls it each second, so it is also the sign of life.
func (h *Head) Leased() (bool, error) { return !h.lost.Load(), beat() }
