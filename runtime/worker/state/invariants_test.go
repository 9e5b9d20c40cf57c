package state

import "slices"

type failer interface {
	Fatalf(format string, args ...any)
}

func checkInvariants(t failer, s *State) {
	var counts [statuses]int
	needed, used := map[*Task]int{}, map[string]float64{}
	inHost, queued, flying := 0, 0, 0
	for key, task := range s.tasks {
		counts[task.status]++
		r := task.wanted
		if r != nil {
			for _, input := range r.Inputs {
				if needed[input]++; s.tasks[input.Key] != input {
					t.Fatalf("%s needs %s, which is forgotten", key, input.Key)
				}
			}
			if r.queue != nil {
				queued++
			}
		}
		if task.active != nil {
			inHost++
			for name, amount := range task.active.Resources {
				used[name] += amount
			}
		}
		if task.source != nil {
			flying++
		}
		_, missing := s.missing[task]
		sound := map[Status]bool{
			Waiting:     r != nil && r.lacking > 0,
			Ready:       r != nil && r.queue == &s.ready,
			Constrained: r != nil && r.queue == &s.constrained,
			Executing:   r != nil && task.active == r && !r.seceded,
			LongRunning: r != nil && task.active == r && r.seceded,
			Cancelled:   task.abandoned || task.active != nil && task.active != r,
			Memory:      task.held && r == nil,
			Fetch:       task.needed > 0 && r == nil && slices.ContainsFunc(task.holders, func(p *peer) bool { return p.listed }),
			Flight:      task.source != nil && slices.Contains(task.source.flight, task),
			Missing:     task.needed > 0 && missing,
		}[task.status]
		if !sound || task.held != (task.status == Memory) || task.active != nil && task.source != nil {
			t.Fatalf("%s is %s: %+v", key, task.status, *task)
		}
	}
	for key, task := range s.tasks {
		if task.needed != needed[task] {
			t.Fatalf("%s counts %d runs that need it, of %d", key, task.needed, needed[task])
		}
	}
	for name, amount := range used {
		if amount > s.settings.Resources[name] {
			t.Fatalf("the host has runs for %g of %s", amount, name)
		}
	}
	for _, p := range s.peers {
		flying -= len(p.flight)
	}
	if counts[Forgotten] = s.counts[Forgotten]; counts != s.counts || inHost != len(s.inHost) || queued != len(s.ready)+len(s.constrained) || flying != 0 {
		t.Fatalf("the totals are wrong: %v for %v, %d in the host, %d queued, %d flying", s.counts, counts, inHost, queued, flying)
	}
}
