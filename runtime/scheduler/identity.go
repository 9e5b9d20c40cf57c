//go:build unix

package scheduler

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// identify is Client.scheduler_info.
func (s *server) identify(c call) (any, error) {
	most := or(c.Get("n_workers"), -1).Int()
	workers, threads, memory := wire.Entries{}, 0, int64(0)
	for i, w := range s.workersByAddress() {
		if threads, memory = threads+w.Threads, memory+w.MemoryLimit; most < 0 || int64(i) < most {
			workers = append(workers, wire.Entry{Key: w.Address, Value: w.identity()})
		}
	}
	// A notebook cannot show a Client unless this entry is there. daskctl sets the link that it shows.
	services := wire.Map{"dashboard": 0}
	return wire.Map{
		"type": "Scheduler", "id": s.id, "address": s.info.Address, "services": services, "started": s.started,
		"n_workers": len(s.state.Workers()), "total_threads": threads, "total_memory": memory, "workers": workers,
	}, nil
}

func (w *worker) identity() wire.Map {
	identity := wire.Map{
		"type": "Worker", "id": w.name, "host": w.Host, "resources": w.Resources, "local_directory": w.directory, "name": w.name,
		"nthreads": w.Threads, "memory_limit": w.MemoryLimit, "last_seen": w.lastSeen, "services": w.services,
		"metrics": w.metrics, "status": w.shownStatus(), "nanny": orNil(w.nanny),
	}
	for name, value := range w.extra.Fields() {
		identity[name.Text()] = value
	}
	return identity
}
