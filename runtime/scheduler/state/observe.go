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

// Transitions returns the latest, in order.
func (s *State) Transitions() []Transition {
	all := slices.Concat(s.log.entries[s.log.next:], s.log.entries[:s.log.next])
	return slices.DeleteFunc(all, func(t Transition) bool { return t.Key == "" })
}

// Story returns the latest transitions of some keys, in order.
func (s *State) Story(keys []Key) []Transition {
	return slices.DeleteFunc(s.Transitions(), func(t Transition) bool { return !slices.Contains(keys, t.Key) })
}
