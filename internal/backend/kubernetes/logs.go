package kubernetes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// newPodInterval is how often a follower looks for more pods.
const newPodInterval = time.Second

type logSource struct {
	pod, container, prefix string
	restarts               int32
}

func (c connected) logSources(ctx context.Context, id spec.ID, replica string) (sources []logSource, err error) {
	selector := c.Selector(kube.Head)
	if replica != "" {
		selector = c.Selector(kube.Replica) + "," + kube.ReplicaLabel + "=" + replica
	} else if id.Pool != "" {
		selector = c.Selector(kube.Replica) + "," + kube.PoolLabel + "=" + id.Pool
	}
	pods, err := kube.List[corev1.Pod](ctx, c.API, kube.Pods, selector, "")
	for _, pod := range pods {
		containers, prefix := []string{kube.Worker}, ""
		if pod.Labels[kube.PartLabel] == kube.Head {
			containers = []string{kube.SchedulerContainer, kube.Head}
		} else if replica == "" {
			prefix = pod.Labels[kube.ReplicaLabel] + " | "
		}
		for _, container := range containers {
			if pod.Spec.NodeName != "" {
				sources = append(sources, logSource{pod.Name, container, prefix, kube.ContainerStatus(&pod, container).RestartCount})
			}
		}
	}
	return sources, err
}

func (s *site) Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	c, err := s.connect(ctx, id.Cluster)
	if err != nil {
		return err
	}
	if query.Follow {
		return c.followLogs(ctx, id, query, w)
	}
	sources, err := c.logSources(ctx, id, query.Replica)
	if err == nil && len(sources) == 0 {
		return fmt.Errorf("%s has no such pod, and a log goes with its pod: %w", id.Describe(), backend.ErrNotFound)
	}
	for _, source := range sources {
		if copyErr := c.copyLog(ctx, source, query, w); !hasNoLog(copyErr) {
			err = errors.Join(err, copyErr)
		}
	}
	return err
}

// hasNoLog is true of a container that has not started, or has just gone.
func hasNoLog(err error) bool { return apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) }

func (c connected) copyLog(ctx context.Context, source logSource, query backend.LogQuery, w io.Writer) error {
	request := c.Request(http.MethodGet, kube.Pods, source.pod, "log").Param("container", source.container).Param("follow", strconv.FormatBool(query.Follow))
	if query.Tail > 0 {
		request.Param("tailLines", strconv.Itoa(query.Tail))
	}
	stream, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return copyLines(w, stream, source.prefix)
}

// copyLines writes each line whole, however long it is, so that those of several pods do not mix.
func copyLines(w io.Writer, log io.Reader, prefix string) error {
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		if _, err := fmt.Fprintf(w, "%s%s\n", prefix, lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

type lockedWriter struct {
	sync.Mutex
	io.Writer
}

func (w *lockedWriter) Write(line []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.Writer.Write(line)
}

func (c connected) followLogs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	shared := &lockedWriter{Writer: w}
	var followed sync.Map
	for ; ctx.Err() == nil; query.Tail = 0 {
		sources, err := c.logSources(ctx, id, query.Replica)
		if err != nil {
			fail(err)
		}
		for _, source := range sources {
			if _, known := followed.LoadOrStore(source, true); known {
				continue
			}
			go func(query backend.LogQuery) {
				if err := c.copyLog(ctx, source, query, shared); hasNoLog(err) {
					followed.Delete(source)
				} else if err != nil {
					fail(err)
				}
			}(query)
		}
		wait.For(ctx, newPodInterval)
	}
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
