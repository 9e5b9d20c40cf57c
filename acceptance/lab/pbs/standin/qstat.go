//go:build linux

package main

import (
	"os/user"
	"slices"
	"strconv"
	"strings"
)

const noHistory = "PBS is not configured to maintain job history"

func (s *server) qstat(_ *user.User, r request) reply {
	given := options{}
	operands, err := given.parse(r.Args, "BEQftwx", "Fu")
	switch {
	case err != nil:
		return unsupported("qstat", err.Error())
	case given.has('F') && given.has('u'):
		return failure(2, "qstat: conflicting options.")
	case !given.has('f') || given.has('u') || given.has('F') && given.first('F') != "json":
		return unsupported("qstat", "any format but -f, as text or JSON")
	}
	var answer reply
	var batches [][]record
	heading, key := "Job Id", "Jobs"
	switch {
	case given.has('B'):
		heading, key = "Server", "Server"
		batches = [][]record{{{s.name, map[string]string{
			"default_queue": s.defaultQueue, "max_array_size": strconv.Itoa(maxArraySize), "job_history_enable": "False",
		}}}}
	case given.has('Q'):
		heading, key = "Queue", "Queue"
		batches, answer = s.statQueues(operands)
	default:
		batches, answer = s.statJobs(given, operands)
	}
	if given.has('F') {
		// PBS asks for each operand apart, and its JSON keeps only the first answer.
		answer.Stdout = formatJSON(s.name, key, slices.Concat(batches[:min(1, len(batches))]...))
	} else {
		answer.Stdout = formatText(heading, slices.Concat(batches...))
	}
	return answer
}

func (s *server) statQueues(names []string) (batches [][]record, answer reply) {
	if len(names) == 0 {
		var all []record
		for _, q := range s.queues {
			all = append(all, record(*q))
		}
		return [][]record{all}, answer
	}
	for _, name := range names {
		if q := s.queue(name); q != nil {
			batches = append(batches, []record{record(*q)})
		} else {
			answer.add(failure(170, "qstat: Unknown queue %s", name))
		}
	}
	return batches, answer
}

func (s *server) statJobs(given options, ids []string) (batches [][]record, answer reply) {
	oneRequest := given.has('E') || len(ids) == 0
	if len(ids) == 0 {
		for _, j := range s.jobs {
			ids = append(ids, j.id())
		}
	}
	var last reply
	for _, id := range ids {
		switch j, subjob := s.find(s.fullID(id)); {
		case strings.IndexAny(id, "0123456789") != 0:
			last = failure(170, "qstat: Unknown queue destination %s", id)
		case given.has('x'):
			last = failure(0, "qstat: %s %s", noHistory, s.fullID(id))
		case j == nil:
			last = failure(153, "qstat: Unknown Job Id %s", s.fullID(id))
		case subjob != nil:
			batches = append(batches, []record{subjob.record()})
			continue
		default:
			batches = append(batches, j.records(given.has('t')))
			continue
		}
		answer.add(last)
	}
	switch {
	case !oneRequest:
		return batches, answer
	case len(batches) == 0:
		return nil, last
	}
	// One known id is enough for the server to say nothing of the others.
	return [][]record{slices.Concat(batches...)}, reply{}
}
