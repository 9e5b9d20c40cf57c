package state

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// work is some tasks, and how long they should take.
type work struct {
	tasks   int
	seconds float64
}

// Demand sums up the ready and running tasks by what they need of a worker.
func (s *State) Demand() []control.Demand {
	sums := s.workByRestriction()
	merged := map[string]control.Demand{}
	add := func(demand control.Demand, sum *work) {
		name := fmt.Sprint(len(demand.Resources), demand.Resources, demand.Loose, demand.Pinned)
		demand.Tasks, demand.Seconds = merged[name].Tasks+sum.tasks, merged[name].Seconds+sum.seconds
		merged[name] = demand
	}
	if sum := sums[nil]; sum != nil {
		add(control.Demand{Resources: finite(nil)}, sum)
		delete(sums, nil)
	}
	for _, r := range slices.SortedFunc(maps.Keys(sums), func(a, b *restriction) int { return strings.Compare(a.signature, b.signature) }) {
		add(control.Demand{Resources: finite(r.resources), Loose: r.loose && len(r.resources) > 0}, sums[r])
	}
	if sum := s.workOfAbsentWorkers(); sum.tasks > 0 {
		add(control.Demand{Resources: finite(nil), Pinned: true}, &sum)
	}
	var all []control.Demand
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		all = append(all, merged[name])
	}
	return all
}

// binds reports whether its tasks can run only on workers that it names. A new replica is no help to those.
func (r *restriction) binds() bool { return r != nil && len(r.names) > 0 && !r.loose }

// workByRestriction is the work that a new replica could take.
func (s *State) workByRestriction() map[*restriction]*work {
	sums := map[*restriction]*work{}
	var last *restriction
	var sum *work
	count := func(tasks []*Task) {
		for _, t := range tasks {
			r := t.restriction()
			if t.seceded || r.binds() || t.pin() != nil {
				continue
			}
			if sum == nil || r != last {
				if last, sum = r, sums[r]; sum == nil {
					sum = &work{}
					sums[r] = sum
				}
			}
			sum.tasks, sum.seconds = sum.tasks+1, sum.seconds+s.estimate(t.group.prefix)
		}
	}
	// Queued tasks ask for no resources, so the first tells all but their number.
	if t := s.queue.first(); t != nil {
		sums[nil] = &work{s.counts[Queued], float64(s.counts[Queued]) * s.estimate(t.group.prefix)}
	}
	for _, w := range s.workers {
		count(w.tasks)
	}
	count(s.parked.tasks)
	for _, r := range s.restrictions {
		if !r.binds() {
			count(r.parked.tasks)
		}
	}
	return sums
}

// workOfAbsentWorkers is that of the tasks that name only workers which are not there.
func (s *State) workOfAbsentWorkers() (sum work) {
	if s.counts[NoWorker] == 0 {
		return sum
	}
	present := map[string]bool{}
	for _, w := range s.workers {
		present[w.Address], present[w.bareAddress], present[w.Name], present[w.Host] = true, true, true, true
	}
	for _, r := range s.restrictions {
		if r.binds() && !slices.ContainsFunc(r.names, func(name string) bool { return present[name] }) {
			for _, t := range r.parked.tasks {
				sum.tasks, sum.seconds = sum.tasks+1, sum.seconds+s.estimate(t.group.prefix)
			}
		}
	}
	return sum
}

// finite makes an amount that is no number part of a name, which no pool has.
func finite(resources []resource) map[string]float64 {
	named := map[string]float64{}
	for _, r := range resources {
		if math.IsNaN(r.amount) || math.IsInf(r.amount, 0) {
			r = resource{r.name + " (whose amount is not a finite number)", 1}
		}
		named[r.name] = r.amount
	}
	return named
}
