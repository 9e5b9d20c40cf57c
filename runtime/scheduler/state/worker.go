package state

import (
	"container/heap"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// WorkerInfo is what a worker says of itself when it registers.
type WorkerInfo struct {
	Address, Name, Host string
	Threads             int
	MemoryLimit         int64
	Resources           map[string]float64
	// Exclusive workers take only tasks that ask for their resources, or name them.
	Exclusive bool
}

// Worker is one that has registered. Callers may read it until their next stimulus.
type Worker struct {
	WorkerInfo
	// Link is the caller's.
	Link any

	// bareAddress has no scheme.
	bareAddress string
	// running is the worker's own word, and draining the scheduler's.
	running, draining, gone bool

	tasks, held []*Task
	// parked are the shuffle outputs that wait for it to run again.
	parked                     parking
	seceded, askedBack, actors int
	// examined is where in its tasks Steal goes on looking, from the last to the first.
	examined int
	bytes    int64
	// load is the weight of its tasks, out of capacity, and occupancy their expected seconds.
	load, capacity int64
	occupancy      float64
	// incoming and outgoing are the costs of tasks that are being stolen for it and from it.
	incoming, outgoing float64
	// heapIndex is -1 unless it is in State.open.
	heapIndex int
	serial    uint64
	// local is how much of the task in hand's inputs it has, while that is being placed.
	local int64
	// active is whether it has had a task since TakeActivity.
	active bool
}

// Tasks are those that it has been given.
func (w *Worker) Tasks() []*Task { return w.tasks }

// Held are the results that it has.
func (w *Worker) Held() []*Task { return w.held }

// Bytes is the size of the results that it has.
func (w *Worker) Bytes() int64 { return w.bytes }

// Seceded counts its tasks that have left their threads.
func (w *Worker) Seceded() int { return w.seceded }

// Draining workers get no new task that could run elsewhere.
func (w *Worker) Draining() bool { return w.draining }

// Gone is true once it has been removed.
func (w *Worker) Gone() bool { return w.gone }

// Takes reports whether it is given tasks and data.
func (w *Worker) Takes() bool { return w.running && !w.draining && !w.gone }

// TakeActivity reports whether it has had a task since the last call.
func (w *Worker) TakeActivity() (active bool) {
	active, w.active = w.active, len(w.tasks) > 0
	return active
}

// backlog is how long a new task would wait there.
func (w *Worker) backlog() float64 {
	return (w.occupancy + w.incoming - w.outgoing) / float64(w.Threads)
}

// Workers are in the order in which they came.
func (s *State) Workers() []*Worker { return s.workers }

// Worker returns the one at an address, or nil.
func (s *State) Worker(address string) *Worker { return s.byAddress[address] }

// AddWorker adds one that does not run yet. Its address must be new.
func (s *State) AddWorker(info WorkerInfo) *Worker {
	info.Threads = max(1, info.Threads)
	s.created++
	w := &Worker{WorkerInfo: info, heapIndex: -1, serial: s.created, capacity: int64(info.Threads) * fullWeight}
	_, w.bareAddress, _ = strings.Cut(w.Address, "://")
	if !math.IsInf(s.settings.Saturation, 1) {
		w.capacity = max(1, int64(min(math.Ceil(s.settings.Saturation*float64(info.Threads)), 1<<24))) * fullWeight
	}
	s.workers, s.byAddress[w.Address] = append(s.workers, w), w
	s.threads += w.Threads
	return w
}

// SetRunning takes a worker's own word: it is not running while it starts, is paused or closes.
func (s *State) SetRunning(w *Worker, running bool) {
	w.running = running
	s.restaff(w)
}

// SetDraining starts or ends a drain. The worker is not told, so it runs the tasks that it has.
func (s *State) SetDraining(w *Worker, draining bool) {
	w.draining = draining
	s.restaff(w)
}

// SetResources adds to a worker's resources.
func (s *State) SetResources(w *Worker, resources map[string]float64) {
	if w.Resources == nil {
		w.Resources = map[string]float64{}
	}
	maps.Copy(w.Resources, resources)
	s.restaff(w)
}

// restaff follows a change in what a worker takes.
func (s *State) restaff(w *Worker) {
	s.staff++
	switch open := w.Takes() && !w.Exclusive; {
	case open && w.heapIndex < 0:
		heap.Push(&s.open, w)
	case !open && w.heapIndex >= 0:
		heap.Remove(&s.open, w.heapIndex)
	}
	if w.running && !w.gone {
		s.reviveFor(w)
	}
}

// RemoveWorker gives a worker's tasks to others, and has what only it held computed
// again. Unless its end was expected, that counts against each task that it may have been running.
func (s *State) RemoveWorker(w *Worker, expected bool) {
	if w.gone {
		return
	}
	w.gone = true
	s.restaff(w)
	place := slices.Index(s.workers, w)
	s.workers, s.departed = slices.Delete(s.workers, place, place+1), append(s.departed, w.Address)
	delete(s.byAddress, w.Address)
	s.threads -= w.Threads

	restarts := s.shufflesOn(w)
	for len(w.tasks) > 0 {
		t := w.tasks[len(w.tasks)-1]
		if !expected {
			t.more().deaths++
		}
		if !expected && t.rare.deaths > s.settings.AllowedFailures {
			last := wire.Object{"address": w.Address, "name": w.Name, "host": w.Host, "nthreads": w.Threads, "memory_limit": w.MemoryLimit}
			killed := wire.Exception{Class: "distributed.scheduler.KilledWorker", Args: []any{t.Key, last, s.settings.AllowedFailures}}
			s.raise(t, w, killed, "KilledWorker: "+spec.Count(t.rare.deaths, "worker")+" died while running it")
		} else {
			s.reschedule(t)
		}
	}
	for len(w.held) > 0 {
		s.loseCopy(w.held[len(w.held)-1], w)
	}
	for _, run := range restarts {
		s.restartShuffle(run, "worker "+w.Address+" left during it")
	}
	s.settle()
}

// TakeDepartures returns the addresses of the workers that were removed since the last call.
func (s *State) TakeDepartures() (addresses []string) {
	addresses, s.departed = s.departed, nil
	return addresses
}

// workerHeap has the worker with the least share of its capacity in use first.
type workerHeap []*Worker

func (h workerHeap) Len() int { return len(h) }

func (h workerHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	if difference := a.load*b.capacity - b.load*a.capacity; difference != 0 {
		return difference < 0
	}
	return a.serial < b.serial
}

func (h workerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *workerHeap) Push(w any) {
	w.(*Worker).heapIndex, *h = len(*h), append(*h, w.(*Worker))
}

func (h *workerHeap) Pop() any {
	w := (*h)[len(*h)-1]
	w.heapIndex, (*h)[len(*h)-1], *h = -1, nil, (*h)[:len(*h)-1]
	return w
}
