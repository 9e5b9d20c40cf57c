//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
)

// schedule forgets the jobs that have ended, and starts the tasks that fit. It follows every change.
func (s *server) schedule() {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j.count("QR") == 0 })
	free := maps.Clone(s.capacity)
	take := func(j *job, tasks int) {
		for _, resource := range nodeResources {
			free[resource] -= j.needs[resource] * int64(tasks)
		}
	}
	for _, j := range s.jobs {
		take(j, j.count("R"))
	}
	for _, j := range s.jobs {
		for _, t := range j.tasks {
			if t.state != "Q" || j.hold != "" {
				continue
			}
			if j.comment = s.obstacle(j, free); j.comment != "" {
				break
			}
			if err := s.start(t); err != nil {
				fmt.Printf("%s did not start: %v\n", t.id(), err)
				j.hold, j.comment = "s", "job held, too many failed attempts to run"
				break
			}
			take(j, 1)
		}
	}
}

// obstacle says why a task of the job cannot start now, or is empty.
func (s *server) obstacle(j *job, free amounts) string {
	if j.queue.attributes["started"] != "True" {
		return "Not Running: Queue not started."
	}
	if j.scatter && j.chunks > 1 {
		return "Can Never Run: Not enough total nodes available"
	}
	if short := s.shortage(j, s.capacity); short != "" {
		return "Can Never Run: " + short
	}
	if short := s.shortage(j, free); short != "" {
		return "Not Running: " + short
	}
	return ""
}

func (s *server) shortage(j *job, available amounts) string {
	for _, name := range nodeResources {
		if j.needs[name] > available[name] {
			return fmt.Sprintf("Insufficient amount of resource: %s (R: %s A: %s T: %s)", name,
				formatAmount(name, j.needs[name]), formatAmount(name, available[name]), formatAmount(name, s.capacity[name]))
		}
	}
	return ""
}
