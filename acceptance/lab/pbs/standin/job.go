//go:build linux

package main

import (
	"fmt"
	"os/user"
	"slices"
	"strings"
	"time"
)

// job is one submission: a single task, or an array of them.
type job struct {
	number  int
	server  string
	name    string
	owner   *user.User
	queue   *queue
	account string
	origin  request
	// output is a path, in which ^array_index^ stands for a task's index.
	output string

	selection string
	chunks    int64
	scatter   bool
	needs     amounts

	isArray bool
	tasks   []*task
	// hold is u for a user's hold, s for the system's, or empty.
	hold string
	// comment is the scheduler's word on the tasks that wait.
	comment string
}

// task is what runs: a job outside an array, or a subjob.
type task struct {
	job   *job
	index int
	// state is Q, R, or X once it has ended.
	state   string
	started time.Time
	session int
	// stopped says why it was told to end, if it was.
	stopped string
}

func (j *job) id() string {
	if j.isArray {
		return fmt.Sprintf("%d[].%s", j.number, j.server)
	}
	return fmt.Sprintf("%d.%s", j.number, j.server)
}

func (t *task) id() string {
	return strings.Replace(t.job.id(), "[]", fmt.Sprintf("[%d]", t.index), 1)
}

func (j *job) count(states string) int {
	count := 0
	for _, t := range j.tasks {
		if strings.Contains(states, t.state) {
			count++
		}
	}
	return count
}

func (j *job) begun() bool {
	return slices.ContainsFunc(j.tasks, func(t *task) bool { return !t.started.IsZero() })
}

func (j *job) state() string {
	switch {
	case !j.isArray && j.begun():
		return "R"
	case j.hold != "":
		return "H"
	case j.begun():
		return "B"
	}
	return "Q"
}

// find returns the job that an id names, and the subjob if it names one.
func (s *server) find(id string) (*job, *task) {
	for _, j := range s.jobs {
		if j.id() == id {
			return j, nil
		}
		for _, t := range j.tasks {
			if t.id() == id {
				return j, t
			}
		}
	}
	return nil, nil
}

func (s *server) fullID(id string) string {
	if strings.Contains(id, ".") {
		return id
	}
	return id + "." + s.name
}
