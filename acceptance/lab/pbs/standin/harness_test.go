//go:build linux

package main

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// site is a server like the recorded one. Its users all stand for the one who runs the test.
type site struct {
	t *testing.T
	*server
	home string
}

func newSite(t *testing.T) *site {
	s := &site{t, newServer("node1", amounts{"ncpus": 112, "mem": 256 << 30}, t.TempDir()), t.TempDir()}
	s.killDelay = 500 * time.Millisecond
	s.manage("create queue workq queue_type = Execution, enabled = True, started = True")
	s.manage("create queue node28 queue_type = Execution, enabled = True, started = True")
	s.manage("set queue node28 resources_min.ncpus = 28, resources_max.ncpus = 28, resources_max.walltime = 48:00:00")
	s.manage("set server default_queue = workq")
	s.write("job.sh", "#!/bin/bash\nexec sleep 600\n")
	t.Cleanup(s.deleteAll)
	return s
}

func (s *site) as(name, line string) reply {
	words, err := splitWords(line)
	if err != nil {
		s.t.Fatal(err)
	}
	r := request{Program: words[0], Args: words[1:], Env: []string{"LANG=C", "SECRET=1"}, Dir: s.home, Host: s.name}
	r.Script, _ = os.ReadFile(filepath.Join(s.home, words[len(words)-1]))
	return s.handle(&user.User{Username: name, Uid: strconv.Itoa(os.Geteuid()), Gid: strconv.Itoa(os.Getegid()), HomeDir: s.home}, r)
}

// do runs a command that must succeed, and returns its output.
func (s *site) do(line string) string {
	s.t.Helper()
	answer := s.as("alice", line)
	if answer.Code != 0 {
		s.t.Fatalf("%s: %+v", line, answer)
	}
	return strings.TrimSpace(answer.Stdout)
}

func (s *site) manage(command string) {
	s.t.Helper()
	if answer := s.as("root", "qmgr -c '"+command+"'"); answer.Code != 0 {
		s.t.Fatalf("%s: %+v", command, answer)
	}
}

func (s *site) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.home, name), []byte(text), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.home, name))
	return string(text)
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (s *site) awaitNoJobs() {
	s.t.Helper()
	s.await("all jobs to end", func() bool { return s.do("qselect") == "" })
}

func (s *site) deleteAll() {
	s.as("root", "qdel "+strings.Join(strings.Fields(s.do("qselect")), " "))
	s.awaitNoJobs()
}
