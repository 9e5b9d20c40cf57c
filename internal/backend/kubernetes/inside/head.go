// Package inside is the Kubernetes backend as daskd sees it from its pods.
// While nothing changes, a head makes no call beyond its open watches.
package inside

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// holderKey names, in the anchor, the head that started last. That is the
	// lease: a newer head takes it at once, and an older one sees that and ends.
	holderKey = "head"
	// staleBeat is how long the head's loop may stand still before the liveness probe fails.
	staleBeat = 2 * time.Minute
)

var beatFile = filepath.Join(kube.LinkDir, "beat")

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
	holder := rand.Text()
	for err = backend.ErrConflict; errors.Is(err, backend.ErrConflict); {
		if h.anchor, err = h.cluster.ReadAnchor(ctx); err == nil {
			h.anchor.Data = kube.Merge(h.anchor.Data, map[string]string{holderKey: holder})
			err = api.Update(ctx, kube.ConfigMaps, h.anchor)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("taking the cluster's lease: %w", err)
	}

	var held bool // a watch may begin with the anchor as it was before this head wrote it
	_, err = watch(ctx, api, kube.ConfigMaps, &corev1.ConfigMap{}, h.cluster.Selector(""), "", func(m *corev1.ConfigMap, deleted bool) {
		if m.Name == h.anchor.Name {
			ours := !deleted && m.Data[holderKey] == holder
			held = held || ours
			h.lost.Store(held && !ours)
		}
		if m.Name != h.cluster.RecordName(backend.HeadKey) || deleted {
			signal(h.store.changed)
		}
	})
	for _, secret := range []string{backend.AuthoritySecret, backend.AccessSecret, backend.ViewerSecret} {
		if err == nil {
			_, err = watch(ctx, api, kube.Secrets, &corev1.Secret{}, "", "metadata.name="+h.cluster.ObjectName(secret), func(_ *corev1.Secret, deleted bool) {
				if deleted {
					signal(h.store.changed)
				}
			})
		}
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

func podIP() string { return os.Getenv(kube.PodIPVariable) }

// Announce has nothing to do: the port is fixed, and the Service finds the pod.
func (*Head) Announce(string) error { return beat() }

// Leased implements backend.Seat. The head's loop calls it each second, so it is also the sign of life.
func (h *Head) Leased() (bool, error) { return !h.lost.Load(), beat() }

func beat() error { return os.WriteFile(beatFile, nil, 0o600) }

// CheckAlive is the liveness probe. A port would not do: the kernel accepts connections for a process that hangs.
func CheckAlive() error {
	info, err := os.Stat(beatFile)
	if err == nil && time.Since(info.ModTime()) > staleBeat {
		return fmt.Errorf("the head's loop has stood still since %s", info.ModTime().Format(time.RFC3339))
	}
	return err
}

// Abandon has Kubernetes remove the whole cluster.
func (h *Head) Abandon(ctx context.Context) error {
	return h.cluster.Delete(ctx, kube.ConfigMaps, h.anchor.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &h.anchor.UID}})
}

// RecordFailure leaves the cause of a failed start in the pod's status, where sites read it.
func RecordFailure(cause error) error {
	problem, ok := errors.AsType[spec.Problem](cause)
	if right := kube.MissingRight(cause); right != nil {
		problem = *right
	} else if !ok {
		problem = spec.Problem{Code: spec.HeadDead, Message: cause.Error()}
	}
	// The kubelet keeps 4096 bytes, and escapes make JSON longer.
	const keptBytes = 2000
	problem.LogTail = problem.LogTail[max(0, len(problem.LogTail)-keptBytes):]
	data, err := json.Marshal(problem)
	if err != nil {
		return err
	}
	return os.WriteFile(corev1.TerminationMessagePathDefault, data, 0o600)
}
