package state

import "slices"

// Busy reports whether a worker has tasks, actors or a part in a shuffle.
func (s *State) Busy(w *Worker) bool {
	return len(w.tasks) > 0 || w.actors > 0 || len(s.shufflesOn(w)) > 0
}

// Transition is one change of a task's status.
type Transition struct {
	Key      Key
	From, To Status
	Time     float64
}

// Transitions returns the latest, in order.
func (s *State) Transitions() []Transition { return s.log.All() }

// Story returns the latest transitions of some keys, in order.
func (s *State) Story(keys []Key) []Transition {
	return slices.DeleteFunc(s.Transitions(), func(t Transition) bool { return !slices.Contains(keys, t.Key) })
}
