package inside

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

// watch keeps the matching objects in a cache, and calls seen on each change.
// It returns once the cache is full, or with the reason why it cannot be filled.
func watch[T runtime.Object](
	ctx context.Context, api kube.API, kind kube.Kind, example T, labels, fields string, seen func(object T, deleted bool),
) (cache.Store, error) {
	source := cache.NewFilteredListWatchFromClient(api.REST, kind.Resource, api.Namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = labels, fields
	})
	// Streaming lists need a newer etcd than many clusters have, and these lists are short.
	informer := cache.NewSharedInformer(cache.ToListWatcherWithWatchListSemantics(source, plainLists{}), example, 0)
	failed := make(chan error, 1)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { seen(object.(T), false) },
		UpdateFunc: func(_, object any) { seen(object.(T), false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			seen(object.(T), true)
		},
	})
	err = errors.Join(err, informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		cache.DefaultWatchErrorHandler(ctx, r, err)
		select {
		case failed <- err:
		default:
		}
	}))
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	for !informer.HasSynced() {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-failed:
			return nil, kube.Classify(err)
		case <-time.After(2 * time.Millisecond):
		}
	}
	return informer.GetStore(), nil
}

type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }
