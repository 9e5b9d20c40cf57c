//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// loginShell opens the output with the user's rights, and then does as PBS does:
// it starts a login shell, which reads the script's path as its one command.
const loginShell = `umask 077; exec >"$1" 2>&1; exec -l bash <<<"${2@Q}"`

func (s *server) start(t *task) error {
	j := t.job
	output := strings.ReplaceAll(j.output, "^array_index^", strconv.Itoa(t.index))
	if _, err := os.Stat(filepath.Dir(output)); err != nil {
		return err
	}
	uid, _ := strconv.Atoi(j.owner.Uid)
	gid, _ := strconv.Atoi(j.owner.Gid)
	script, tmp := filepath.Join(s.spool, t.id()+".SC"), filepath.Join(s.spool, "pbs."+t.id())
	clean := func() { _ = errors.Join(os.Remove(script), os.RemoveAll(tmp)) }

	cmd := exec.Command("/bin/bash", "-c", loginShell, "pbs", output, script)
	cmd.Dir, cmd.Env = j.owner.HomeDir, t.environment(tmp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if uid != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	err := errors.Join(os.WriteFile(script, j.origin.Script, 0o700), os.Mkdir(tmp, 0o700), os.Chown(script, uid, gid), os.Chown(tmp, uid, gid))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		clean()
		return err
	}
	t.state, t.started, t.session = "R", time.Now(), cmd.Process.Pid
	if seconds := j.needs["walltime"]; seconds > 0 {
		s.whileRunning(t, time.Duration(seconds)*time.Second, func() { s.stop(t, "exceeded resource walltime") })
	}
	go func() {
		_ = cmd.Wait()
		s.finish(t, clean)
	}()
	return nil
}

// finish follows the end of the login shell. What the task left behind is killed,
// at once unless the task was told to end and so has its delay.
func (s *server) finish(t *task, clean func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		signal := unix.SIGKILL
		if t.stopped != "" {
			signal = 0
		}
		if !signalSession(t.session, signal) {
			break
		}
		s.mu.Unlock()
		time.Sleep(50 * time.Millisecond)
		s.mu.Lock()
	}
	clean()
	t.state = "X"
	s.schedule()
}

// stop ends a task: TERM to all of its processes, and later KILL.
func (s *server) stop(t *task, why string) {
	if t.state != "R" {
		t.state = "X"
		return
	}
	if t.stopped == "" {
		t.stopped = why
		signalSession(t.session, unix.SIGTERM)
		s.whileRunning(t, s.killDelay, func() { s.kill(t) })
	}
}

// kill repeats, for a process that was forked meanwhile.
func (s *server) kill(t *task) {
	signalSession(t.session, unix.SIGKILL)
	s.whileRunning(t, time.Second, func() { s.kill(t) })
}

func (s *server) whileRunning(t *task, delay time.Duration, action func()) {
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t.state == "R" {
			action()
		}
	})
}

// signalSession reports whether the session had a live process. Like PBS, it misses those that left it.
func signalSession(session int, signal syscall.Signal) (found bool) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// After the program's name come state, parent, group and session.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 3 && fields[0] != "Z" && fields[3] == strconv.Itoa(session) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found = unix.Kill(pid, signal) == nil || found
		}
	}
	return found
}

func (t *task) environment(tmp string) []string {
	j := t.job
	cores := fmt.Sprint(j.needs["ncpus"] / j.chunks)
	env := []string{
		"HOME=" + j.owner.HomeDir, "USER=" + j.owner.Username, "LOGNAME=" + j.owner.Username,
		"PATH=/bin:/usr/bin", "SHELL=/bin/bash", "TMPDIR=" + tmp, "NCPUS=" + cores, "OMP_NUM_THREADS=" + cores,
		"ENVIRONMENT=BATCH", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_JOBID=" + t.id(), "PBS_JOBNAME=" + j.name,
		"PBS_JOBDIR=" + j.owner.HomeDir, "PBS_QUEUE=" + j.queue.name, "PBS_O_QUEUE=" + j.queue.name,
		"PBS_O_WORKDIR=" + j.origin.Dir, "PBS_O_HOST=" + j.origin.Host,
	}
	for _, variable := range j.origin.Env {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ":
			env = append(env, "PBS_O_"+variable)
		}
	}
	if j.account != "" {
		env = append(env, "PBS_ACCOUNT="+j.account)
	}
	if j.isArray {
		env = append(env, "PBS_ARRAY_ID="+j.id(), fmt.Sprint("PBS_ARRAY_INDEX=", t.index))
	}
	return env
}
