package state

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// Busy reports whether a worker has tasks, actors or a part in a shuffle.
func (s *State) Busy(w *Worker) bool {
	return len(w.tasks) > 0 || w.actors > 0 || len(s.shufflesOn(w)) > 0
}

// Demand sums up the ready and running tasks by what they need of a worker.
func (s *State) Demand() []control.Demand {
	type kind struct {
		rules  *Rules
		pinned bool
	}
	kinds := map[kind]*control.Demand{}
	add := func(k kind, tasks int, seconds float64) {
		if kinds[k] == nil {
			kinds[k] = &control.Demand{}
		}
		kinds[k].Tasks, kinds[k].Seconds = kinds[k].Tasks+tasks, kinds[k].Seconds+seconds
	}
	count := func(t *Task) {
		switch rules := t.rules; {
		case t.seceded || t.pin() != nil:
		case rules != nil && len(rules.Workers) > 0 && !rules.Loose:
			// A new replica is no help to these, but their workers' absence is news.
			if t.worker == nil && !slices.ContainsFunc(s.workers, func(w *Worker) bool { return slices.ContainsFunc(rules.Workers, w.isNamed) }) {
				add(kind{pinned: true}, 1, s.estimate(t.group.prefix))
			}
		case rules != nil && len(rules.Resources) > 0:
			add(kind{rules: rules}, 1, s.estimate(t.group.prefix))
		default:
			add(kind{}, 1, s.estimate(t.group.prefix))
		}
	}
	for _, w := range s.workers {
		for _, t := range w.tasks {
			count(t)
		}
	}
	for _, list := range s.unrunnable {
		for _, t := range list.tasks {
			if t.status == NoWorker {
				count(t)
			}
		}
	}
	// Queued tasks ask for no resources, so the first tells all but their number.
	if t := s.queue.first(); t != nil {
		add(kind{}, s.counts[Queued], float64(s.counts[Queued])*s.estimate(t.group.prefix))
	}

	merged := map[string]control.Demand{}
	for k, sum := range kinds {
		demand := control.Demand{Pinned: k.pinned, Resources: map[string]float64{}}
		if k.rules != nil {
			demand.Loose, demand.Resources = k.rules.Loose, finite(k.rules.Resources)
		}
		name := fmt.Sprint(len(demand.Resources), demand.Resources, demand.Loose, demand.Pinned)
		demand.Tasks, demand.Seconds = merged[name].Tasks+sum.Tasks, merged[name].Seconds+sum.Seconds
		merged[name] = demand
	}
	var all []control.Demand
	for _, name := range slices.SortedFunc(maps.Keys(merged), strings.Compare) {
		all = append(all, merged[name])
	}
	return all
}

// finite makes an amount that is no number part of a name, which no pool has.
func finite(resources map[string]float64) map[string]float64 {
	named := map[string]float64{}
	for name, amount := range resources {
		if math.IsNaN(amount) || math.IsInf(amount, 0) {
			name, amount = name+" (whose amount is not a finite number)", 1
		}
		named[name] = amount
	}
	return named
}

// Transition is one change of a task's status.
type Transition struct {
	Key      Key
	From, To Status
	Time     float64
}

type transitionLog struct {
	entries []Transition
	next    int
}

func (l *transitionLog) record(key Key, from, to Status, now float64) {
	if len(l.entries) == 0 || to == Ready {
		return
	}
	l.entries[l.next] = Transition{key, from, to, now}
	if l.next++; l.next == len(l.entries) {
		l.next = 0
	}
}

// Story returns the latest transitions of some keys, in order.
func (s *State) Story(keys []Key) []Transition {
	all := slices.Concat(s.log.entries[s.log.next:], s.log.entries[:s.log.next])
	return slices.DeleteFunc(all, func(t Transition) bool { return !slices.Contains(keys, t.Key) })
}
