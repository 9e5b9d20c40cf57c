package control

import (
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// survey joins the input with what the controller remembers.
func (c *Controller) survey(in Input) *step {
	s := &step{Controller: c, now: in.Now, load: in.Load, out: Output{Orders: map[string]Order{}}}

	pools := map[string]*pool{}
	var unsized []*pool
	addPool := func(given Pool) *pool {
		p := &pool{Pool: given, poolMemory: c.pools[given.Name]}
		if p.poolMemory == nil {
			p.poolMemory = &poolMemory{}
			c.pools[p.Name] = p.poolMemory
			unsized = append(unsized, p)
		}
		pools[p.Name] = p
		s.pools = append(s.pools, p)
		return p
	}
	for _, given := range in.Pools {
		addPool(given).readSpec()
	}

	replicas := make(map[string]*replica, len(in.Replicas))
	addReplica := func(listed *Replica) {
		p := pools[listed.Pool]
		if p == nil {
			p = addPool(unknownSpec(listed.Pool))
			p.orphan = true
		}
		r := &replica{Replica: listed, replicaMemory: c.replicas[listed.Name]}
		if r.replicaMemory == nil {
			r.replicaMemory = &replicaMemory{pool: p.Name, revision: listed.Revision, askedAt: s.now, adopted: true}
			c.replicas[r.Name] = r.replicaMemory
		}
		s.noteDeadline(r)
		p.add(r)
		replicas[r.Name] = r
	}
	for i := range in.Replicas {
		addReplica(&in.Replicas[i])
	}
	for _, gone := range c.vanished(replicas) {
		addReplica(gone)
	}
	// Saved may have been lost, and that must not empty a pool that keeps its size.
	for _, p := range unsized {
		p.Size = p.present
	}
	maps.DeleteFunc(c.pools, func(name string, _ *poolMemory) bool { return pools[name] == nil })

	for i := range in.Load.Workers {
		w := &in.Load.Workers[i]
		s.countWorker(w, replicas[w.Replica])
	}
	return s
}

func unknownSpec(pool string) Pool {
	return Pool{Name: pool, DrainTimeout: spec.DefaultDrainTimeout.Value()}
}

// readSpec trusts no field of an unreadable spec: a zero DrainTimeout, for one,
// would force every drain under way.
func (p *pool) readSpec() {
	if !p.Unreadable {
		p.lastRead = p.Pool
		return
	}
	if p.lastRead.Name == "" {
		p.lastRead = unknownSpec(p.Name)
	}
	p.Pool = p.lastRead
	p.Unreadable = true
}

func (p *pool) add(r *replica) {
	if r.Phase == spec.Ended {
		p.ended = append(p.ended, r)
		return
	}
	p.replicas = append(p.replicas, r)
	// A backend may list again a replica that it had left out.
	r.mourned = false
	if r.exit == nil && !r.Evicted {
		p.present++
	}
}

// vanished stands in for the replicas that the backend no longer lists.
func (c *Controller) vanished(listed map[string]*replica) (gone []*Replica) {
	if len(listed) == len(c.replicas) {
		return nil // each that is listed is remembered by now
	}
	var missing []string
	for name := range c.replicas {
		if listed[name] == nil {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	for _, name := range missing {
		if memory := c.replicas[name]; memory.mourned {
			delete(c.replicas, name)
		} else {
			gone = append(gone, &Replica{
				Name: name, Pool: memory.pool, Revision: memory.revision, Phase: spec.Ended, Reason: "the backend no longer lists it",
			})
		}
	}
	return gone
}

// countWorker adds a worker to its replica, which is nil if someone started it by hand.
func (s *step) countWorker(w *Worker, r *replica) {
	s.heldBytes += w.Bytes
	s.allMemory += w.MemoryLimit
	s.handStarted = s.handStarted || w.Replica == ""
	live := r != nil && r.Phase != spec.Ended
	switch {
	case w.Replica == "" || live && r.exit == nil:
		s.refuge.workers++
		s.refuge.memory += w.MemoryLimit
	case live:
		s.movingKeys += w.Keys
	}
	if r != nil {
		r.workers = append(r.workers, w)
		r.busy = r.busy || w.Busy
		r.active = r.active || w.Active
		r.keys += w.Keys
		r.bytes += w.Bytes
		r.memory += w.MemoryLimit
	}
}
