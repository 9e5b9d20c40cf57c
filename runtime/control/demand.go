package control

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// apportionDemand gives each autoscaled pool its share of the work.
func (s *step) apportionDemand() {
	for _, demand := range s.load.Demand {
		if demand.Pinned {
			s.problem(spec.Warning, spec.Problem{
				Code:    spec.NoWorkerForWork,
				Message: fmt.Sprintf("only workers or hosts that are not in the cluster may run %s", spec.Count(demand.Tasks, "task")),
			})
			continue
		}
		pools := s.poolsFor(demand.Resources)
		if len(pools) == 0 && demand.Loose {
			demand.Resources = nil
			pools = s.poolsFor(nil)
		}
		if len(pools) == 0 {
			s.unserved(demand)
			continue
		}
		spread(demand, pools)
	}
	s.shelterData()
}

// slots is how many tasks with these needs one replica runs at once.
func (p *pool) slots(needs map[string]float64) int {
	if p.Exclusive && len(needs) == 0 {
		return 0
	}
	perWorker := float64(p.Threads)
	for name, need := range needs {
		supply, offered := p.Resources[name]
		if !offered {
			return 0
		}
		if need > 0 {
			perWorker = min(perWorker, supply/need+epsilon)
		}
	}
	return int(perWorker) * p.Processes
}

// epsilon keeps sums of fractions from rounding to one replica more or less.
const epsilon = 1e-9

// reach is the most replicas that a pool may have.
func (p *pool) reach() int {
	switch {
	case p.orphan:
		return 0
	case p.Unreadable:
		return p.present
	case p.elastic():
		return p.Autoscaler.Max
	default:
		return p.Size
	}
}

// poolsFor lists the pools that should serve some tasks: of those that can,
// the ones with the fewest resources that the tasks would leave unused. A
// failing pool is listed but never hides a working one.
func (s *step) poolsFor(needs map[string]float64) []*pool {
	var able []*pool
	fewest := math.MaxInt
	for _, p := range s.pools {
		if p.reach() > 0 && p.slots(needs) > 0 {
			able = append(able, p)
			if !p.failing {
				fewest = min(fewest, len(p.Resources))
			}
		}
	}
	return slices.DeleteFunc(able, func(p *pool) bool { return len(p.Resources) > fewest })
}

// spread fills first the replicas that are there in any case, then grows the
// autoscaled pools in order.
func spread(demand Demand, pools []*pool) {
	target := spec.DefaultTargetDuration.Value()
	if i := slices.IndexFunc(pools, (*pool).elastic); i >= 0 {
		target = pools[i].Autoscaler.TargetDuration
	}
	// Each task takes at most one thread, and any work at all needs one.
	threads := max(1, min(float64(demand.Tasks), demand.Seconds/target.Seconds()))

	fill := func(p *pool, limit int) {
		slots := float64(p.slots(demand.Resources))
		taken := min(threads/slots, max(0, float64(limit)-p.share))
		if taken <= epsilon {
			return
		}
		p.share += taken
		if !p.failing {
			threads -= taken * slots
		}
	}
	for _, p := range pools {
		p.tasks += demand.Tasks
		if p.elastic() {
			fill(p, p.Autoscaler.Min)
		} else {
			fill(p, p.reach())
		}
	}
	for _, p := range pools {
		fill(p, p.reach())
	}
}

// shelterData asks for a replica when data must leave and no pool will have one.
func (s *step) shelterData() {
	if s.refuge.workers > 0 {
		return
	}
	homeless := false
	var host *pool
	for _, p := range s.pools {
		homeless = homeless || slices.ContainsFunc(p.replicas, func(r *replica) bool {
			return r.keys > 0 && r.exit != nil && r.exit.cause != spare
		})
		switch {
		case p.reach() == 0 || p.failing:
		case !p.elastic() || p.share > 0 || p.Autoscaler.Min > 0:
			return
		case host == nil || p.Size > 0:
			host = p
		}
	}
	if homeless && host != nil {
		host.share = 1
	}
}

func (s *step) unserved(demand Demand) {
	// A worker that was started by hand may have what these tasks need.
	if s.handStarted || s.load.Waiting == 0 {
		return
	}
	work := spec.Count(demand.Tasks, "task")
	if len(demand.Resources) > 0 {
		work += " with resources " + formatResources(demand.Resources)
	}
	var offers []string
	for _, p := range s.pools {
		offer := fmt.Sprintf("%s has %s", p.Name, formatResources(p.Resources))
		switch {
		case p.orphan || p.Unreadable:
			offer = p.Name + " has no readable spec"
		case p.reach() == 0:
			offer = p.Name + " has size 0"
		case len(p.Resources) == 0:
			offer = p.Name + " has no resources"
		case p.Exclusive:
			offer += " and is exclusive"
		}
		offers = append(offers, offer)
	}
	if len(offers) == 0 {
		offers = []string{"the cluster has no pools"}
	}
	s.problem(spec.Warning, spec.Problem{
		Code:    spec.NoPoolForWork,
		Message: fmt.Sprintf("no pool can run %s: %s", work, strings.Join(offers, "; ")),
	})
}

func formatResources(resources map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, resources[name]))
	}
	return strings.Join(parts, ", ")
}
