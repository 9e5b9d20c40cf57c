package state

// runIndex finds most processing tasks by the numbers of their runs. Answers come in about
// the order of those, so this stays in the processor's cache, which a map of all keys does not.
type runIndex []*Task

func (x runIndex) slot(run uint64) **Task { return &x[run&uint64(len(x)-1)] }

// add may push out a task that is much older. Its length stays a power of two.
func (x *runIndex) add(t *Task, processing int) {
	if old := *x; processing >= len(old)/2 {
		*x = make(runIndex, 4*len(old))
		for _, other := range old {
			if other != nil {
				*x.slot(other.Run) = other
			}
		}
	}
	*x.slot(t.Run) = t
}

func (x runIndex) remove(t *Task) {
	if slot := x.slot(t.Run); *slot == t {
		*slot = nil
	}
}

// lookupRun is Lookup, for a key that is likely to be processing under a number.
func (s *State) lookupRun(key []byte, run uint64) *Task {
	if t := *s.running.slot(run); t != nil && t.Key == Key(key) {
		return t
	}
	return s.Lookup(key)
}
