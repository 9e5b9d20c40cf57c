package state

import (
	"container/heap"
	"slices"
)

// queue holds root tasks by priority. They come in sorted batches, so it is a
// heap of those, and taking a task mostly costs one step. A task that has left
// stays in its batch, and is passed over.
type queue struct {
	runs runHeap
	// entries counts those that have left too.
	entries int
}

type runHeap [][]*Task

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return byPriority(h[i][0], h[j][0]) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(run any)      { *h = append(*h, run.([]*Task)) }

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = nil, (*h)[:last]
	return nil
}

func (q *queue) add(sorted []*Task) {
	if len(sorted) > 0 {
		q.entries += len(sorted)
		heap.Push(&q.runs, sorted)
	}
}

// first returns nil if no task is queued.
func (q *queue) first() *Task {
	for len(q.runs) > 0 {
		if t := q.runs[0][0]; t.status == Queued {
			return t
		}
		q.dropFirst()
	}
	return nil
}

func (q *queue) dropFirst() {
	q.entries--
	if q.runs[0][0], q.runs[0] = nil, q.runs[0][1:]; len(q.runs[0]) == 0 {
		last := len(q.runs) - 1
		q.runs.Swap(0, last)
		q.runs.Pop()
	}
	if len(q.runs) > 1 {
		heap.Fix(&q.runs, 0)
	}
}

// slack is how many entries of tasks that have left a list may have, beside as many as are still there.
const slack = 1024

func (q *queue) tidy(queued int) {
	if q.entries > 2*queued+slack {
		all := keepOnly(slices.Concat(q.runs...), Queued)
		*q = queue{}
		q.add(all)
	}
}

// keepOnly sorts the tasks that have a status, each once.
func keepOnly(tasks []*Task, status Status) []*Task {
	tasks = slices.DeleteFunc(tasks, func(t *Task) bool { return t.status != status })
	slices.SortFunc(tasks, byPriority)
	return slices.Compact(tasks)
}

// taskList is the tasks that no worker can run under one set of rules, and some that have left since.
type taskList struct{ tasks []*Task }

func (s *State) park(t *Task) {
	rules := t.rules
	if !rules.restrict() || t.pin() != nil {
		rules = nil
	}
	if s.unrunnable[rules] == nil {
		s.unrunnable[rules] = &taskList{}
	}
	s.move(t, NoWorker)
	s.unrunnable[rules].tasks = append(s.unrunnable[rules].tasks, t)
	s.parked++
}

func (s *State) tidyUnrunnable() {
	if s.parked <= 2*s.counts[NoWorker]+slack && (s.parked == 0 || s.counts[NoWorker] > 0) {
		return
	}
	s.parked = 0
	for rules, list := range s.unrunnable {
		if list.tasks = keepOnly(list.tasks, NoWorker); len(list.tasks) == 0 {
			delete(s.unrunnable, rules)
		}
		s.parked += len(list.tasks)
	}
}

// reviveUnrunnable has Dispatch look again at each task that a worker may now take.
func (s *State) reviveUnrunnable() {
	for rules, list := range s.unrunnable {
		if rules != nil && !rules.Loose && len(s.suited(rules)) == 0 && s.lastResort(rules) == nil {
			continue
		}
		delete(s.unrunnable, rules)
		s.parked -= len(list.tasks)
		for _, t := range keepOnly(list.tasks, NoWorker) {
			s.move(t, Ready)
			s.ready = append(s.ready, t)
		}
	}
}
