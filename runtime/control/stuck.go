package control

import (
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// stuckPatience lets a garbage collection or a transfer free memory first.
const stuckPatience = 5 * time.Second

// recycleStuckWorkers drains each worker that a leak has paused for good. Its
// replica then starts a fresh one.
func (s *step) recycleStuckWorkers() {
	earlier := s.stuck
	s.stuck = map[string]stuckWorker{}
	for _, p := range s.pools {
		for _, r := range p.replicas {
			for _, w := range r.workers {
				if !w.Stuck || r.exit != nil {
					continue
				}
				memory, known := earlier[w.Address]
				if !known {
					memory.since = s.now
				}
				if s.reached(memory.since.Add(stuckPatience)) {
					s.recycle(p, r, w, &memory)
				}
				s.stuck[w.Address] = memory
			}
		}
	}
}

type stuckWorker struct {
	since    time.Time
	recycled bool
}

func (s *step) recycle(p *pool, r *replica, w *Worker, memory *stuckWorker) {
	problem := spec.Problem{
		Code: spec.WorkerStuck, Pool: p.Name, Replica: r.Name,
		Message: fmt.Sprintf("worker %s is paused at %s of its %s with nothing to spill; it restarts once its data is safe",
			w.Name, spec.FormatBytes(w.MemoryUsed), spec.FormatBytes(w.MemoryLimit)),
	}
	s.problem(spec.Warning, problem)
	if !memory.recycled {
		memory.recycled = true
		s.incident(problem)
		s.decide(p, r.Name, "recycle", "worker %s is paused with nothing to spill", w.Name)
	}
	// A forced drain still moves what it can. Only data that cannot be
	// recomputed is worth waiting for a worker to take it.
	force := !w.Irreplaceable || s.reached(memory.since.Add(stuckPatience+p.DrainTimeout))
	s.out.Drains = append(s.out.Drains, Drain{Workers: []string{w.Address}, Force: force})
}
