//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const qsubSwitches, qsubValued = "fh", "AJNSjklmoqr"

var (
	jobName    = regexp.MustCompile(`^[\w+.-]+$`)
	arrayRange = regexp.MustCompile(`^(\d+)-(\d+)(?::([1-9]\d*))?$`)
	userQuota  = regexp.MustCompile(`^\[u:PBS_GENERIC=(\d+)\]$`)
)

func (s *server) qsub(caller *user.User, r request) reply {
	given, refusal := qsubOptions(r)
	if refusal.Code != 0 {
		return refusal
	}
	j := &job{
		number: s.nextNumber, server: s.name, owner: caller, origin: r, account: given.first('A'),
		name: cmp.Or(given.first('N'), filepath.Base(r.Args[len(r.Args)-1])),
	}
	if !jobName.MatchString(j.name) {
		return failure(2, "qsub: illegal -N value")
	}
	if given.has('h') {
		j.hold = "u"
	}
	if refusal := j.readRange(given.first('J'), given.first('r') != "n"); refusal.Code != 0 {
		return refusal
	}
	if refusal := j.readResources(given['l']); refusal.Code != 0 {
		return refusal
	}
	if refusal := s.admit(j, cmp.Or(given.first('q'), s.defaultQueue)); refusal.Code != 0 {
		return refusal
	}
	j.output = fmt.Sprintf("%s.o%d", j.name, j.number)
	if j.isArray {
		j.output += ".^array_index^"
	}
	if j.output = cmp.Or(given.first('o'), j.output); !filepath.IsAbs(j.output) {
		j.output = filepath.Join(r.Dir, j.output)
	}
	s.jobs = append(s.jobs, j)
	s.nextNumber++
	return reply{Stdout: j.id() + "\n"}
}

// qsubOptions puts the command line before the directives, since the first value of an option counts.
func qsubOptions(r request) (options, reply) {
	given := options{}
	operands, err := given.parse(r.Args, qsubSwitches, qsubValued)
	switch {
	case err != nil:
		return nil, unsupported("qsub", err.Error())
	case len(operands) != 1:
		return nil, unsupported("qsub", "anything but one script file")
	case r.Script == nil:
		return nil, failure(1, "qsub: script file:: No such file or directory")
	}
	lines, err := directives(string(r.Script))
	if err != nil {
		return nil, failure(1, "qsub: %v", err)
	}
	for _, words := range lines {
		if rest, err := given.parse(words, qsubSwitches, qsubValued); err != nil || len(rest) > 0 {
			return nil, failure(1, "qsub: directive error: %s ", strings.Join(words, " "))
		}
	}
	for letter, only := range map[rune]string{'S': "/bin/bash", 'j': "oe", 'k': "oed"} {
		if given.has(letter) && given.first(letter) != only {
			return nil, unsupported("qsub", fmt.Sprintf("-%c other than %s", letter, only))
		}
	}
	return given, reply{}
}

func (j *job) readRange(text string, rerunnable bool) reply {
	first, last, step := 0, 0, 1
	if j.isArray = text != ""; j.isArray {
		if parts := arrayRange.FindStringSubmatch(text); parts != nil {
			first, _ = strconv.Atoi(parts[1])
			last, _ = strconv.Atoi(parts[2])
			step, _ = strconv.Atoi(cmp.Or(parts[3], "1"))
		}
		switch {
		case first >= last:
			return failure(2, "qsub: illegal -J value")
		case !rerunnable:
			return failure(2, "qsub:  cannot submit non-rerunable Array Job")
		case (last-first)/step >= maxArraySize:
			return failure(3, "qsub: Array job exceeds server or queue size limit")
		}
	}
	for index := first; index <= last; index += step {
		j.tasks = append(j.tasks, &task{job: j, index: index, state: "Q"})
	}
	return reply{}
}

// admit puts the job in a queue, if that will take it.
func (s *server) admit(j *job, name string) reply {
	if strings.Contains(name, " ") {
		return failure(2, "qsub: illegally formed destination: %s", name)
	}
	if j.queue = s.queue(name); j.queue == nil {
		return failure(170, "qsub: Unknown queue")
	}
	attributes := j.queue.attributes
	if attributes["enabled"] != "True" {
		return failure(173, "qsub: Queue is not enabled")
	}
	if most, ok := parseAmount("walltime", attributes["resources_max.walltime"]); ok {
		j.needs["walltime"] = cmp.Or(j.needs["walltime"], most)
	}
	for resource, amount := range j.needs {
		least, _ := parseAmount(resource, attributes["resources_min."+resource])
		most, limited := parseAmount(resource, attributes["resources_max."+resource])
		if amount < least || limited && amount > most {
			return failure(188, "qsub: Job violates queue and/or server resource limits")
		}
	}
	if quota := userQuota.FindStringSubmatch(attributes["max_queued"]); quota != nil {
		// Running jobs count as queued.
		count := len(j.tasks)
		for _, other := range s.jobs {
			if other.queue == j.queue && other.owner.Username == j.owner.Username {
				count += other.count("QR")
			}
		}
		if most, _ := strconv.Atoi(quota[1]); count > most {
			return failure(38, "qsub: would exceed queue generic's per-user limit")
		}
	}
	return reply{}
}
