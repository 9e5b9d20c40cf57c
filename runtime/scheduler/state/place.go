package state

// sampled bounds the workers that are weighed for one task, so that its cost does not grow with the cluster.
const sampled = 16

// fetchSeconds is what an input from another worker costs, beside its bytes. It keeps tiny tasks with their inputs.
const fetchSeconds = 500e-6

// place gives a task that is no root to the worker where it would start soonest.
func (s *State) place(t *Task) {
	if w := s.choose(t); w != nil {
		s.assign(t, w)
	} else {
		s.park(t)
	}
}

func (s *State) choose(t *Task) *Worker {
	if pin := t.pin(); pin != nil {
		// No other worker can ever run it, so even one that drains does.
		if !pin.running {
			return nil
		}
		return pin
	}
	rules := t.restriction()
	if rules != nil && len(s.suited(rules)) == 0 {
		if !rules.loose {
			return rules.lastResort
		}
		rules = nil
	}
	if rules == nil && len(s.open) == 0 {
		return nil
	}
	if t.rare != nil && t.rare.shuffleOutput && rules == nil {
		return s.open[0]
	}

	s.candidates = s.candidates[:0]
	if !t.actor {
		s.addHolders(t, rules)
	}
	switch {
	case len(s.candidates) > 0:
	case rules != nil:
		s.addSample(s.suited(rules))
	case t.actor || len(s.open) <= sampled:
		s.addSample(s.open)
	default:
		return s.open[0]
	}
	return s.soonest(t)
}

// addHolders makes candidates of the workers that have some of a task's inputs, and notes how much each has.
func (s *State) addHolders(t *Task, rules *restriction) {
	for _, input := range t.inputs {
		// A result that is nearly everywhere says nothing about where to go.
		if len(input.holders) > sampled {
			continue
		}
		for _, h := range input.holders {
			if w := h.worker; w.suits(rules) {
				if w.local == 0 {
					s.candidates = append(s.candidates, w)
				}
				w.local += max(1, s.size(input)+int64(fetchSeconds*s.settings.Bandwidth))
			}
		}
	}
	if len(s.candidates) > 0 {
		return
	}
	for _, input := range t.inputs {
		for i := 0; len(input.holders) > sampled && i < sampled; i++ {
			s.turn++
			if w := input.holders[s.turn%len(input.holders)].worker; w.suits(rules) {
				s.candidates = append(s.candidates, w)
			}
		}
	}
}

func (s *State) addSample(workers []*Worker) {
	for range min(len(workers), sampled) {
		s.turn++
		s.candidates = append(s.candidates, workers[s.turn%len(workers)])
	}
}

// soonest picks among the candidates. Of equals it takes the one with least data.
func (s *State) soonest(t *Task) (best *Worker) {
	var bestStart float64
	for _, w := range s.candidates {
		start := w.backlog() - float64(w.local)/s.settings.Bandwidth
		w.local = 0
		switch {
		case best == nil:
		case t.actor && w.actors != best.actors:
			if w.actors > best.actors {
				continue
			}
		case start > bestStart || start == bestStart && (w.bytes > best.bytes || w.bytes == best.bytes && w.serial > best.serial):
			continue
		}
		best, bestStart = w, start
	}
	return best
}
