package state

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// restriction is where tasks may run. Rules that agree on that share one, so
// that what it costs to follow the workers does not grow with the tasks.
type restriction struct {
	signature string
	// names are sorted, and resources are by name.
	names     []string
	resources []resource
	loose     bool
	tasks     int
	parked    parking

	// suited take its tasks, as of a value of State.staff. lastResort is a draining
	// worker that it names, since no later worker will have that address.
	suited     []*Worker
	lastResort *Worker
	staff      int
	complete   bool
}

type resource struct {
	name   string
	amount float64
}

// restriction is nil for a task that may run anywhere.
func (t *Task) restriction() *restriction {
	if t.rules == nil {
		return nil
	}
	return t.rules.restriction
}

// restrict counts a task under its rules' restriction.
func (s *State) restrict(rules *Rules) {
	if rules == nil || len(rules.Workers)+len(rules.Resources) == 0 {
		return
	}
	if rules.restriction == nil || rules.restriction.tasks == 0 {
		r := restrictionOf(rules)
		if rules.restriction = s.restrictions[r.signature]; rules.restriction == nil {
			kept := r
			rules.restriction, s.restrictions[r.signature] = &kept, &kept
		}
	}
	rules.restriction.tasks++
}

func (s *State) unrestrict(t *Task) {
	if r := t.restriction(); r != nil {
		if r.tasks--; r.tasks == 0 {
			delete(s.restrictions, r.signature)
		}
	}
}

func restrictionOf(rules *Rules) restriction {
	r := restriction{names: slices.Clone(rules.Workers), loose: rules.Loose}
	for name, amount := range rules.Resources {
		r.resources = append(r.resources, resource{name, amount})
	}
	slices.Sort(r.names)
	slices.SortFunc(r.resources, func(a, b resource) int { return strings.Compare(a.name, b.name) })

	signature := make([]byte, 1, 128)
	if r.loose {
		signature[0] = 1
	}
	addText := func(text string) { signature = append(binary.AppendUvarint(signature, uint64(len(text))), text...) }
	signature = binary.AppendUvarint(signature, uint64(len(r.names)))
	for _, name := range r.names {
		addText(name)
	}
	for _, wanted := range r.resources {
		addText(wanted.name)
		signature = binary.BigEndian.AppendUint64(signature, math.Float64bits(wanted.amount))
	}
	r.signature = string(signature)
	return r
}

func (r *restriction) has(name string) bool {
	_, found := slices.BinarySearch(r.names, name)
	return found
}

// namesItself reports whether it names the worker, and not just its host.
func (r *restriction) namesItself(w *Worker) bool {
	return r.has(w.Address) || r.has(w.Name) || r.has(w.bareAddress)
}

func (r *restriction) covers(w *Worker) bool { return r.namesItself(w) || r.has(w.Host) }

func (w *Worker) meets(r *restriction) bool {
	for _, wanted := range r.resources {
		if supply, offered := w.Resources[wanted.name]; !offered || !(supply >= wanted.amount) {
			return false
		}
	}
	return len(r.names) == 0 || r.covers(w)
}

// suits reports whether a worker takes tasks with a restriction, which is nil for none.
func (w *Worker) suits(r *restriction) bool {
	if r == nil {
		return w.heapIndex >= 0
	}
	return w.Takes() && w.meets(r)
}

func (w *Worker) isLastResort(r *restriction) bool {
	return w.draining && w.running && !r.loose && r.namesItself(w) && w.meets(r)
}

// suited may leave out workers while there are more than tasks, since each task may
// have a restriction of its own. If there are none, lastResort is up to date.
func (s *State) suited(r *restriction) []*Worker {
	if r.staff == s.staff && (r.complete || r.tasks <= len(r.suited)) {
		return r.suited
	}
	r.staff, r.suited, r.lastResort, r.complete = s.staff, nil, nil, true
	for range s.workers {
		if len(r.suited) == max(sampled, 2*r.tasks) {
			r.complete = false
			break
		}
		s.search++
		if w := s.workers[s.search%len(s.workers)]; w.suits(r) {
			r.suited = append(r.suited, w)
		} else if w.isLastResort(r) {
			r.lastResort = w
		}
	}
	return r.suited
}
