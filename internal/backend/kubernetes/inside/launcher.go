package inside

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	creatorCount = 8
	// A pod that is over quota, or met an outage, is tried again after these.
	firstRetry, lastRetry = time.Second, 30 * time.Second
	logTailLines          = 20
)

// launcher runs each replica as a pod, which it watches and removes by name.
type launcher struct {
	head         *Head
	pods, events cache.Store
	changed      chan struct{}
	// creators bounds the calls that a scale-up makes at once.
	creators chan struct{}

	mu sync.Mutex
	// requests are the replicas until their pod and Secret exist and the watch has shown the pod.
	requests map[string]*request
	// forgotten pods are deleted, but a finalizer may keep them listed.
	forgotten map[string]bool
	// roomFreed is closed when a pod goes, which may leave quota for another.
	roomFreed chan struct{}
}

// Launcher adopts the pods that it finds. It lives until ctx ends.
func (h *Head) Launcher(ctx context.Context) (backend.Launcher, error) {
	l := &launcher{
		head: h, changed: make(chan struct{}, 1), creators: make(chan struct{}, creatorCount),
		requests: map[string]*request{}, forgotten: map[string]bool{}, roomFreed: make(chan struct{}),
	}
	c := h.cluster
	var err error
	if l.pods, err = watch(ctx, c.API, kube.Pods, &corev1.Pod{}, c.Selector(kube.Replica), "", l.sawPod); err != nil {
		return nil, err
	}
	l.events, err = watch(ctx, c.API, kube.Events, &corev1.Event{}, "", kube.PodWarnings, func(event *corev1.Event, _ bool) {
		if strings.HasPrefix(event.InvolvedObject.Name, c.ObjectName("")) {
			wait.Signal(l.changed)
		}
	})
	return l, err
}

func (l *launcher) sawPod(pod *corev1.Pod, deleted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := pod.Labels[kube.ReplicaLabel]
	if r := l.requests[name]; r != nil {
		r.seen = true
		l.settle(r)
	}
	if deleted {
		delete(l.forgotten, name)
		close(l.roomFreed)
		l.roomFreed = make(chan struct{})
	}
	wait.Signal(l.changed)
}

func (l *launcher) Changed() <-chan struct{} { return l.changed }

func (l *launcher) Start(ctx context.Context, launches []backend.Launch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, launch := range launches {
		waiting, cancel := context.WithCancel(ctx)
		r := &request{cancel: cancel, Replica: launch.Listing()}
		l.requests[launch.Name] = r
		go func() {
			defer cancel()
			l.pursue(ctx, waiting.Done(), r, launch)
		}()
	}
	return nil
}

func (l *launcher) podName(replica string) string { return l.head.cluster.ObjectName(replica) }

func (l *launcher) hasPod(replica string) bool {
	_, listed, _ := l.pods.GetByKey(l.head.cluster.Namespace + "/" + l.podName(replica))
	return listed
}

func (l *launcher) List(context.Context) ([]backend.Replica, error) {
	warnings := map[string][]corev1.Event{}
	for _, object := range l.events.List() {
		event := object.(*corev1.Event)
		warnings[event.InvolvedObject.Name] = append(warnings[event.InvolvedObject.Name], *event)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	var replicas []backend.Replica
	described := map[string]bool{}
	for _, object := range l.pods.List() {
		pod := object.(*corev1.Pod)
		if name := pod.Labels[kube.ReplicaLabel]; !l.requests[name].overrules() && !l.forgotten[name] {
			described[name] = true
			replicas = append(replicas, describe(pod, warnings[pod.Name], os.Getenv(kube.PullHintVariable)))
		}
	}
	for _, r := range l.requests {
		if !described[r.Name] {
			replicas = append(replicas, r.Replica)
		}
	}
	slices.SortFunc(replicas, func(a, b backend.Replica) int { return strings.Compare(a.Name, b.Name) })
	return replicas, nil
}

func (l *launcher) Cancel(ctx context.Context, names []string) error {
	l.mu.Lock()
	for _, name := range names {
		if r := l.requests[name]; r != nil {
			r.cancel()
			r.Phase, r.Reason = spec.Ended, "it was cancelled before it had a pod"
			wait.Signal(l.changed)
		}
	}
	l.mu.Unlock()
	return l.deletePods(ctx, names, func(string) {})
}

func (l *launcher) Forget(ctx context.Context, names []string) error {
	return l.deletePods(ctx, names, func(name string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.requests, name)
		if l.hasPod(name) {
			l.forgotten[name] = true
		}
	})
}

func (l *launcher) deletePods(ctx context.Context, names []string, deleted func(name string)) error {
	errs := make([]error, len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		l.creators <- struct{}{}
		calls.Go(func() {
			defer func() { <-l.creators }()
			if errs[i] = l.head.cluster.DeletePod(ctx, l.podName(name)); errs[i] == nil {
				deleted(name)
			}
		})
	}
	calls.Wait()
	return errors.Join(errs...)
}

func (l *launcher) Tail(ctx context.Context, name string) string {
	result := l.head.cluster.Request(http.MethodGet, kube.Pods, l.podName(name), "log").Timeout(5*time.Second).
		Param("container", kube.Worker).Param("tailLines", strconv.Itoa(logTailLines)).Do(ctx)
	if err := result.Error(); err != nil {
		return "its log cannot be read: " + err.Error()
	}
	log, _ := result.Raw() // its error is the one above
	return strings.TrimSpace(string(log))
}
