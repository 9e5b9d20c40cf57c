package state

import "maps"

// shrinkFrom is how many tasks there must have been for memory to be worth giving back.
const shrinkFrom = 1 << 15

// shrink follows the release of most tasks, since Go's maps and slices keep their largest size.
func (s *State) shrink() {
	if s.mostTasks < shrinkFrom || len(s.tasks) > s.mostTasks/16 {
		return
	}
	s.mostTasks = len(s.tasks)
	s.tasks, s.groups, s.prefixes = resized(s.tasks, 0), resized(s.groups, 0), resized(s.prefixes, 0)
	s.restrictions, s.replicated = resized(s.restrictions, 0), resized(s.replicated, 0)
	s.running, s.ready = make(runIndex, 1), nil
	s.touched, s.queue.runs = nil, append(runHeap(nil), s.queue.runs...)
	for _, w := range s.workers {
		w.tasks, w.held = append([]*Task(nil), w.tasks...), append([]*Task(nil), w.held...)
	}
}

// resized copies a map into one with just enough room for some more.
func resized[K comparable, V any](old map[K]V, more int) map[K]V {
	fresh := make(map[K]V, len(old)+more)
	maps.Copy(fresh, old)
	return fresh
}
