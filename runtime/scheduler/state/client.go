package state

import (
	"slices"
)

// FireAndForget is the client that wants a task only until it has ended.
const FireAndForget = "fire-and-forget"

// Client is a Python Client, or anything else that keeps futures alive, such as a dataset.
type Client struct {
	ID string
	// Link is the caller's.
	Link any

	wanted, unfinished int
}

// HasWork reports whether a task that it wants has yet to end.
func (c *Client) HasWork() bool { return c.unfinished > 0 }

// Client returns the one with an id, which is made if need be. It lasts until RemoveClient.
func (s *State) Client(id string) *Client {
	c := s.clients[id]
	if c == nil {
		c = &Client{ID: id}
		s.clients[id] = c
	}
	return c
}

// RemoveClient releases all that a client wants.
func (s *State) RemoveClient(c *Client) {
	s.releaseAll(c)
	if s.clients[c.ID] == c {
		delete(s.clients, c.ID)
	}
}

// releaseAll searches all tasks. That is rare, and a set for each client would cost on each task.
func (s *State) releaseAll(c *Client) {
	if c.wanted == 0 {
		return
	}
	var wanted []*Task
	for _, t := range s.tasks {
		if slices.Contains(t.wanters, c) {
			if wanted = append(wanted, t); len(wanted) == c.wanted {
				break
			}
		}
	}
	slices.SortFunc(wanted, byPriority)
	for _, t := range wanted {
		s.unwant(c, t)
	}
	s.settle()
}

// Restart forgets every task.
func (s *State) Restart() {
	for _, t := range s.tasks {
		for len(t.wanters) > 0 {
			s.unwant(t.wanters[0], t)
		}
	}
	slices.SortFunc(s.touched, byPriority)
	s.settle()
	s.prefixes = map[string]*prefix{}
}

// Want adds known keys to what a client wants, and tells it of those that have ended.
func (s *State) Want(c *Client, keys []Key) {
	for _, key := range keys {
		if t := s.tasks[key]; t != nil {
			s.want(c, t)
		}
	}
	s.settle()
}

func (s *State) want(c *Client, t *Task) {
	ended := t.status == Memory || t.status == Erred
	if ended {
		s.report(c, t, nil)
	}
	if slices.Contains(t.wanters, c) || ended && c.ID == FireAndForget {
		return
	}
	t.wanters = append(t.wanters, c)
	if c.wanted++; t.status.active() {
		c.unfinished++
	} else if t.status == Released {
		s.touch(t)
	}
}

// Release takes keys from what a client wants.
func (s *State) Release(c *Client, keys []Key) {
	for _, key := range keys {
		if t := s.tasks[key]; t != nil {
			// One at a time, while the task and its place in the map are in the processor's cache.
			s.unwant(c, t)
			s.settle()
		}
	}
}

func (s *State) unwant(c *Client, t *Task) {
	i := slices.Index(t.wanters, c)
	if i < 0 {
		return
	}
	t.wanters = slices.Delete(t.wanters, i, i+1)
	if c.wanted--; t.status.active() {
		c.unfinished--
	}
	s.touch(t)
}

// Report tells a client how a key stands, as after a gather that failed.
func (s *State) Report(c *Client, key Key) {
	if t := s.tasks[key]; t != nil {
		s.report(c, t, nil)
	} else {
		s.out.Cancelled(c, []Key{key}, Cancellation{})
	}
}

func (s *State) report(c *Client, t *Task, pickledType []byte) {
	switch t.status {
	case Memory:
		s.out.Finished(c, t, pickledType)
	case Erred:
		s.out.Failed(c, t.Key, t.rare.failure)
	default:
	}
}

// announce tells all who want a task that it has ended.
func (s *State) announce(t *Task, pickledType []byte) {
	for _, c := range slices.Backward(t.wanters) {
		if c.ID == FireAndForget {
			s.unwant(c, t)
		} else {
			s.report(c, t, pickledType)
		}
	}
}

// Cancel drops keys that only this client wants, or with force any, and in the same way their dependents.
func (s *State) Cancel(c *Client, keys []Key, force bool, why Cancellation) {
	cancelled := map[*Client][]Key{}
	order := []*Client{c}
	seen := map[*Task]bool{}
	var stack []*Task
	for _, key := range keys {
		if t := s.tasks[key]; t != nil {
			stack = append(stack, t)
		}
	}
	for len(stack) > 0 {
		t := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[t] || !force && (len(t.wanters) != 1 || t.wanters[0] != c) {
			continue
		}
		seen[t], stack = true, slices.AppendSeq(stack, t.livingDependents())
		for len(t.wanters) > 0 {
			wanter := t.wanters[0]
			if cancelled[wanter] == nil && wanter != c {
				order = append(order, wanter)
			}
			cancelled[wanter] = append(cancelled[wanter], t.Key)
			s.unwant(wanter, t)
		}
	}
	for _, wanter := range order {
		if len(cancelled[wanter]) > 0 {
			s.out.Cancelled(wanter, cancelled[wanter], why)
		}
	}
	s.settle()
}

// Retry runs tasks again, from the inputs that first failed, with all that failed
// because of those. It returns the tasks and their failed inputs.
func (s *State) Retry(tasks []*Task) (keys []Key) {
	seen := map[*Task]bool{}
	var roots []*Task
	for stack := slices.Clone(tasks); len(stack) > 0; {
		t := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[t] {
			continue
		}
		seen[t], keys = true, append(keys, t.Key)
		before := len(stack)
		for _, input := range t.inputs {
			if input.status == Erred {
				stack = append(stack, input)
			}
		}
		if len(stack) == before {
			roots = append(roots, t)
		}
	}
	for len(roots) > 0 {
		t := roots[len(roots)-1]
		roots = roots[:len(roots)-1]
		switch {
		case t.status == Memory && t.Replaceable():
			s.release(t)
		case t.status == Erred:
			t.rare.failure = nil
			s.release(t)
			for _, c := range t.wanters {
				s.out.Retried(c, t.Key)
			}
			for _, d := range t.dependents {
				if d.status == Erred {
					roots = append(roots, d)
				}
			}
		}
	}
	s.settle()
	return keys
}

// Placed is data that a client has put on workers.
type Placed struct {
	Key     Key
	Bytes   int64
	Workers []*Worker
}

// Scatter takes in data, which the client then wants. Data whose workers have all gone is cancelled.
func (s *State) Scatter(c *Client, data []Placed) {
	for _, placed := range data {
		t := s.tasks[placed.Key]
		if t == nil {
			t = s.create(placed.Key, nil)
		}
		workers := slices.DeleteFunc(slices.Clone(placed.Workers), func(w *Worker) bool { return w.gone })
		if t.status != Memory && len(workers) > 0 {
			if t.worker != nil && slices.Contains(workers, t.worker) {
				s.unassign(t)
			}
			if s.withdraw(t); t.rare != nil {
				t.rare.failure = nil
			}
			t.bytes, t.actor = placed.Bytes, false
			s.move(t, Memory)
			s.addHolder(t, workers[0])
			s.announce(t, nil)
		}
		t.scattered = true
		for _, w := range workers {
			s.addHolder(t, w)
		}
		s.want(c, t)
		s.touch(t)
	}
	s.settle()
}
