package inside

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// request is a replica whose pod is still to be made.
type request struct {
	backend.Replica
	cancel        context.CancelFunc
	created, seen bool
}

// overrules is true while the request knows more than its pod, which may exist without its Secret.
func (r *request) overrules() bool { return r != nil && r.Reason != "" }

// settle drops a request once its pod speaks for it. The caller holds the mutex.
func (l *launcher) settle(r *request) {
	if r.created && r.seen && r.Phase != spec.Ended {
		delete(l.requests, r.Name)
	}
}

// pursue creates a replica's pod, for as long as a refusal may pass by itself.
func (l *launcher) pursue(ctx context.Context, cancelled <-chan struct{}, r *request, launch backend.Launch) {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		select {
		case <-cancelled:
			return
		case l.creators <- struct{}{}:
		}
		l.mu.Lock()
		roomFreed := l.roomFreed
		l.mu.Unlock()
		err := l.create(ctx, launch)
		<-l.creators
		select {
		case <-cancelled:
			// If this fails, the pod is listed and the control loop cancels it again.
			_ = l.head.cluster.DeletePod(ctx, l.podName(launch.Name))
			return
		default:
		}
		if over := l.record(r, err); over {
			return
		}
		select {
		case <-cancelled:
			return
		case <-roomFreed:
		case <-time.After(delay):
		}
	}
}

// record takes in how one try went, and says whether the request needs no other.
func (l *launcher) record(r *request, err error) (over bool) {
	defer wait.Signal(l.changed)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if r.Reason, r.Failure = err.Error(), refusal(err); r.Failure != nil {
			r.Phase = spec.Ended
		}
	} else if r.Phase != spec.Ended {
		r.created, r.Reason = true, ""
		l.settle(r)
	}
	return r.created || r.Phase == spec.Ended
}

// refusal returns nil for an error that waiting may end.
func refusal(err error) *spec.Problem {
	if problem, ok := errors.AsType[spec.Problem](err); ok {
		return &problem
	}
	if right := kube.MissingRight(err); right != nil {
		return right
	}
	switch {
	case kube.OverQuota(err.Error()):
	case apierrors.IsForbidden(err) && strings.HasSuffix(err.Error(), `" not found`):
		return &spec.Problem{Code: spec.ObjectMissing, Message: err.Error()}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return &spec.Problem{Code: spec.LaunchRefused, Message: err.Error()}
	}
	return nil
}

// create can be repeated. The pod owns its Secret, so that the one never outlives the other.
func (l *launcher) create(ctx context.Context, launch backend.Launch) error {
	c := l.head.cluster
	pod, err := l.replicaPod(launch)
	if err != nil {
		return spec.Problem{Code: spec.LaunchRefused, Message: err.Error()}
	}
	if err = c.Create(ctx, kube.Pods, pod); apierrors.IsAlreadyExists(err) {
		err = c.Get(ctx, kube.Pods, pod.Name, pod)
	}
	if err != nil {
		return err
	}
	secret, err := l.launchSecret(launch, pod)
	if err == nil {
		err = c.Create(ctx, kube.Secrets, secret)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
