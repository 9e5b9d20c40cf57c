//go:build linux

package main

import (
	"os/user"
	"strings"
)

func (s *server) qselect(_ *user.User, r request) reply {
	given := options{}
	operands, err := given.parse(r.Args, "Tx", "Nu")
	if err != nil || len(operands) > 0 {
		return unsupported("qselect", strings.Join(r.Args, " "))
	}
	if given.has('x') {
		return failure(0, "qselect: %s", noHistory)
	}
	var ids strings.Builder
	for _, j := range s.jobs {
		if given.has('N') && given.first('N') != j.name || given.has('u') && given.first('u') != j.owner.Username {
			continue
		}
		if !given.has('T') {
			ids.WriteString(j.id() + "\n")
			continue
		}
		for _, t := range j.tasks {
			ids.WriteString(t.id() + "\n")
		}
	}
	return reply{Stdout: ids.String()}
}

func (s *server) qdel(caller *user.User, r request) reply {
	return s.change(caller, r, func(j *job, subjob *task) reply {
		tasks := j.tasks
		if subjob != nil {
			if subjob.state == "X" {
				return failure(55, "qdel: Request invalid for finished array subjob %s", subjob.id())
			}
			tasks = []*task{subjob}
		}
		for _, t := range tasks {
			s.stop(t, "terminated by "+caller.Username+"@"+r.Host)
		}
		return reply{}
	})
}

func (s *server) qhold(caller *user.User, r request) reply { return s.setHold(caller, r, "u") }

func (s *server) qrls(caller *user.User, r request) reply { return s.setHold(caller, r, "") }

func (s *server) setHold(caller *user.User, r request, hold string) reply {
	return s.change(caller, r, func(j *job, subjob *task) reply {
		if subjob != nil {
			return failure(156, "%s: Invalid request %s", r.Program, subjob.id())
		}
		if j.hold != "s" {
			j.hold = hold
		}
		return reply{}
	})
}

// change goes on after an id that fails. The last failure sets the exit code.
func (s *server) change(caller *user.User, r request, action func(*job, *task) reply) (all reply) {
	ids, err := options{}.parse(r.Args, "", "")
	if err != nil || len(ids) == 0 {
		return unsupported(r.Program, "anything but job ids")
	}
	for _, id := range ids {
		id = s.fullID(id)
		switch j, subjob := s.find(id); {
		case j == nil:
			all.add(failure(153, "%s: Unknown Job Id %s", r.Program, id))
		case j.owner.Username != caller.Username && !isManager(caller):
			all.add(failure(159, "%s: Unauthorized Request  %s", r.Program, id))
		default:
			all.add(action(j, subjob))
		}
	}
	return all
}

func (r *reply) add(next reply) {
	r.Stderr += next.Stderr
	if next.Code != 0 {
		r.Code = next.Code
	}
}
