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

// add copies the tasks. A stream of small graphs mostly comes in order, and so makes one batch.
func (q *queue) add(sorted []*Task) {
	if len(sorted) == 0 {
		return
	}
	q.entries += len(sorted)
	if n := len(q.runs); n > 0 {
		if run := q.runs[n-1]; byPriority(run[len(run)-1], sorted[0]) < 0 {
			q.runs[n-1] = append(run, sorted...)
			return
		}
	}
	heap.Push(&q.runs, slices.Clone(sorted))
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
		all := slices.DeleteFunc(slices.Concat(q.runs...), func(t *Task) bool { return t.status != Queued })
		slices.SortFunc(all, byPriority)
		*q = queue{}
		q.add(slices.Compact(all))
	}
}
