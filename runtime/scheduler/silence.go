//go:build unix

package scheduler

import (
	"context"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	vigilInterval = time.Second
	// A look that comes this many seconds after the last shows that the scheduler was itself stopped, or the machine asleep.
	vigilGap = 3
)

// vigil knows since when the scheduler has been able to hear its workers.
type vigil struct{ since, lastLook float64 }

func (v *vigil) look(now float64) {
	if now-v.lastLook > vigilGap {
		v.since = now
	}
	v.lastLook = now
}

func (v *vigil) silence(w *worker) float64 { return v.lastLook - max(w.lastSeen, v.since) }

// restartSilentWorkers is for those that hang, which counts against their tasks as a crash does.
func (s *server) restartSilentWorkers() {
	s.vigil.look(s.state.Now)
	patience := max(s.dask.WorkerTTL.Seconds(), 10*heartbeatSeconds(len(s.state.Workers())))
	for _, w := range s.workers() {
		if s.dask.WorkerTTL == 0 || s.vigil.silence(w) <= patience {
			continue
		}
		s.logger.Warn("a worker has gone silent, and is restarted", "worker", w.Name, "seconds", patience)
		s.publish(wire.Map{"action": "worker-ttl-timed-out", "workers": []string{w.Address}, "ttl": patience}, "scheduler")
		// Its tasks must not wait for its nanny, which may hang too.
		s.removeWorker(w, false)
		go func() {
			ctx, cancel := context.WithTimeout(s.ctx, 30*time.Second)
			defer cancel()
			s.kill(ctx, w)
		}()
	}
}
