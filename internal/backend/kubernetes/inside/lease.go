package inside

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

const (
	// holderKey names, in the anchor, the pod that may act. That is the lease. It
	// needs no renewal: the newest pod takes it, and an older one sees that and ends.
	holderKey       = "head"
	standbyInterval = 5 * time.Second
)

// takeLease stands by for as long as a newer pod holds the lease, so that two heads never take turns.
func (h *Head) takeLease(ctx context.Context) error {
	for {
		anchor, err := h.cluster.ReadAnchor(ctx)
		outranked := false
		if err == nil {
			outranked, err = h.outrankedBy(ctx, anchor.Data[holderKey])
		}
		if err == nil && !outranked {
			h.anchor, anchor.Data = anchor, kube.Merge(anchor.Data, map[string]string{holderKey: podName()})
			if err = h.cluster.Update(ctx, kube.ConfigMaps, anchor); err == nil {
				return nil
			}
		}
		if err != nil && !errors.Is(err, backend.ErrConflict) {
			return fmt.Errorf("taking the cluster's lease: %w", err)
		}
		if outranked {
			time.Sleep(standbyInterval)
		}
	}
}

func (h *Head) outrankedBy(ctx context.Context, holder string) (bool, error) {
	if holder == "" || holder == podName() {
		return false, nil
	}
	pods, err := kube.List[corev1.Pod](ctx, h.cluster.API, kube.Pods, h.cluster.Selector(kube.Head), "")
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Name != holder && pod.Name != podName() })
	newest := kube.NewestLive(pods)
	return newest == nil || newest.Name != podName(), err
}
