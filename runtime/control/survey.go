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
	addPool := func(given Pool) *pool {
		if c.pools[given.Name] == nil {
			c.pools[given.Name] = &poolMemory{}
		}
		p := &pool{Pool: given, poolMemory: c.pools[given.Name]}
		pools[p.Name] = p
		s.pools = append(s.pools, p)
		return p
	}
	for _, given := range in.Pools {
		addPool(given)
	}

	replicas := map[string]*replica{}
	for _, listed := range slices.Concat(in.Replicas, c.vanished(in.Replicas)) {
		p := pools[listed.Pool]
		if p == nil {
			p = addPool(Pool{Name: listed.Pool, DrainTimeout: spec.DefaultDrainTimeout.Value()})
			p.orphan = true
		}
		if c.replicas[listed.Name] == nil {
			c.replicas[listed.Name] = &replicaMemory{pool: p.Name, revision: listed.Revision, askedAt: s.now, adopted: true}
		}
		r := &replica{Replica: listed, replicaMemory: c.replicas[listed.Name]}
		if r.Phase == Ended {
			p.ended = append(p.ended, r)
		} else {
			p.replicas = append(p.replicas, r)
		}
		replicas[r.Name] = r
	}
	maps.DeleteFunc(c.pools, func(name string, _ *poolMemory) bool { return pools[name] == nil })

	for _, w := range in.Load.Workers {
		s.countWorker(w, replicas[w.Replica])
	}
	return s
}

// vanished stands in for the replicas that the backend no longer lists.
func (c *Controller) vanished(listed []Replica) []Replica {
	missing := maps.Clone(c.replicas)
	for _, r := range listed {
		delete(missing, r.Name)
	}
	var gone []Replica
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if memory := missing[name]; memory.mourned {
			delete(c.replicas, name)
		} else {
			gone = append(gone, Replica{
				Name: name, Pool: memory.pool, Revision: memory.revision, Phase: Ended, Reason: "the backend no longer lists it",
			})
		}
	}
	return gone
}

// countWorker adds a worker to its replica, which is nil if someone started it by hand.
func (s *step) countWorker(w Worker, r *replica) {
	s.heldKeys += w.Keys
	s.heldBytes += w.Bytes
	if r == nil && w.Replica == "" || r != nil && r.Phase != Ended && r.exit == nil {
		s.refuge.workers++
		s.refuge.memory += w.MemoryLimit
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
