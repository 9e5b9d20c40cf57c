//go:build linux

package main

import (
	"os/user"
	"regexp"
	"strings"
)

var (
	defaultQueueCommand = regexp.MustCompile(`^set server default_queue *= *(\S+)$`)
	queueCommand        = regexp.MustCompile(`^(create|set|unset) queue (\S+) *(.*)$`)
	// queueSetting is an attribute that the stand-in follows. The value is left out to unset it.
	queueSetting = regexp.MustCompile(`^(queue_type(=Execution)?|(enabled|started)(=True|=False)?|` +
		`max_queued(=\[u:PBS_GENERIC=\d+\])?|resources_(min|max)\.(ncpus|mem|ngpus|walltime)(=[\w:]+)?)$`)
)

func (s *server) qmgr(caller *user.User, r request) reply {
	if len(r.Args) != 2 || r.Args[0] != "-c" {
		return unsupported("qmgr", "anything but -c COMMAND")
	}
	if !isManager(caller) {
		return failure(159, "qmgr: Error (15007) returned from server")
	}
	if parts := defaultQueueCommand.FindStringSubmatch(r.Args[1]); parts != nil {
		s.defaultQueue = parts[1]
		return reply{}
	}
	parts := queueCommand.FindStringSubmatch(r.Args[1])
	if parts == nil {
		return unsupported("qmgr", r.Args[1])
	}
	verb, name := parts[1], parts[2]
	settings := strings.FieldsFunc(strings.NewReplacer(" ", "", `"`, "").Replace(parts[3]), func(c rune) bool { return c == ',' })
	for _, setting := range settings {
		if !queueSetting.MatchString(setting) || strings.Contains(setting, "=") == (verb == "unset") {
			return unsupported("qmgr", setting)
		}
	}
	q := s.queue(name)
	switch {
	case verb == "create" && q != nil:
		return failure(177, "qmgr: Error (15025) returned from server")
	case verb == "create":
		q = &queue{name, map[string]string{}}
		s.queues = append(s.queues, q)
	case q == nil:
		return failure(170, "qmgr: Error (15018) returned from server")
	}
	for _, setting := range settings {
		attribute, value, _ := strings.Cut(setting, "=")
		q.attributes[attribute] = value
	}
	return reply{}
}
