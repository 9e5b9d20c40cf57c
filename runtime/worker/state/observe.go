package state

// Transition is one change of a task's status.
type Transition struct {
	Key      Key
	From, To Status
	At       float64
}

func (s *State) move(t *Task, to Status) {
	from := t.status
	if from == to {
		return
	}
	if t.status = to; from == Missing {
		delete(s.missing, t)
	}
	s.counts[from]--
	s.counts[to]++
	s.log.Add(Transition{t.Key, from, to, s.Now})
	if s.watched {
		s.out.Moved(t, from)
	}
}

// Story is the latest transitions, the oldest first.
func (s *State) Story() []Transition { return s.log.All() }

// Tasks are all that are known. The caller must not change the map.
func (s *State) Tasks() map[Key]*Task { return s.tasks }

// Counts are the numbers of tasks in each status that has any.
func (s *State) Counts() map[string]int {
	counts := map[string]int{}
	for status, count := range s.counts[:Forgotten] {
		if count > 0 {
			counts[Status(status).String()] = count
		}
	}
	return counts
}

// Ended counts the runs that the host has finished or failed.
func (s *State) Ended() int { return s.ended }

// Available are the resources that no run in the host has claimed.
func (s *State) Available() map[string]float64 {
	available := map[string]float64{}
	for name, total := range s.settings.Resources {
		available[name] = total - s.used[name]
	}
	return available
}

// Executing is for how many seconds each task that has a thread has had that.
func (s *State) Executing() map[Key]float64 {
	executing, threads := map[Key]float64{}, s.settings.Threads
	for _, r := range s.InHost() {
		if !r.seceded {
			threads--
		}
		if r.started || threads >= 0 {
			executing[r.Task.Key] = s.Now - r.handedAt
		}
	}
	return executing
}
