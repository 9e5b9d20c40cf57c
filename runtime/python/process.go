//go:build unix

package python

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// outputPatience bounds the wait for a pipe that a task's daemon keeps open.
const outputPatience = 500 * time.Millisecond

// Command says how to run one Python process.
type Command struct {
	// Role is the module of daskd's Python to run: "engine", "side", "worker", "host" or "probe".
	Role   string
	Python string
	// OutlivesSignals makes it deaf to the signals that announce the end of a batch job.
	OutlivesSignals bool
	// Env is the whole environment; a later entry wins over an earlier one.
	Env []string
	// Log takes the process's output, each line after LogPrefix.
	Log       io.Writer
	LogPrefix string
}

// Process is a running Python, in a process group of its own.
type Process struct {
	*Link
	child  child
	output output
	done   chan struct{}
	// oomKills is the count as it was at the start.
	oomKills int
}

// Environ lays the user's variables over a base environment.
func Environ(base []string, variables map[string]string) []string {
	env := append([]string{"PYTHONUNBUFFERED=1"}, base...)
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// Start runs a command. An interpreter that is not there gives a spec.Problem.
func (s Source) Start(c Command) (*Process, error) {
	// Tasks write relative paths, so they run where nothing is cleaned up after them.
	home := lookup(c.Env, "HOME")
	interpreter, err := findInterpreter(c.Python, lookup(c.Env, "PATH"), home)
	if err != nil {
		return nil, unusable(c.Python, err)
	}
	cmd := exec.Command(interpreter, filepath.Join(string(s), "daskd_main.py"), c.Role)
	if c.OutlivesSignals {
		cmd.Args = append(cmd.Args, "--outlive-signals")
	}
	cmd.Env = c.Env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if info, err := os.Stat(home); err == nil && info.IsDir() {
		cmd.Dir = home
	}
	return newProcess(c, func(link, output *os.File) (int, error) {
		cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{link}, output, output
		err := cmd.Start()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC) {
			return 0, unusable(c.Python, err)
		} else if err != nil {
			return 0, err
		}
		pid := cmd.Process.Pid
		_ = cmd.Process.Release() // child waits for it
		return pid, nil
	})
}

// newProcess follows the child that create makes around a link and an output.
func newProcess(c Command, create func(link, output *os.File) (pid int, err error)) (*Process, error) {
	ends, err := newPlumbing()
	if err != nil {
		return nil, err
	}
	defer ends.closeTheirs()
	p := &Process{Link: NewLink(ends.link), done: make(chan struct{}), oomKills: oomKills()}
	if p.child.pid, err = create(ends.theirLink, ends.theirOutput); err != nil {
		ends.closeOurs()
		return nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer ends.output.Close()
		p.output.copy(ends.output, c.Log, c.LogPrefix)
	}()
	go func() {
		defer close(p.done)
		p.child.wait()
		// Processes that tasks forked may hold the other ends open.
		deadline := time.Now().Add(outputPatience)
		_ = errors.Join(ends.output.SetReadDeadline(deadline), ends.link.SetDeadline(deadline))
		<-copied
	}()
	return p, nil
}

// Pid is the id of the process and of its group.
func (p *Process) Pid() int { return p.child.pid }

// Done is closed once the process has ended and its output is read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Tail returns the last lines of output.
func (p *Process) Tail() string { return p.output.lastLines(tailLines) }

// Kill ends the process, and then its group, and waits for that.
func (p *Process) Kill() {
	p.child.kill()
	<-p.done
}

// Explain turns the error that ended a link into a problem. It waits for the
// process to end, and kills one that only closed its link.
func (p *Process) Explain(what string, code spec.Code, cause error) spec.Problem {
	var end string
	select {
	case <-p.done:
		end = describeStatus(p.child.status)
	case <-time.After(2 * time.Second):
		p.Kill()
		end = fmt.Sprintf("was stopped because its link to daskd broke (%v)", cause)
	}
	p.Close()
	problem, reported := errors.AsType[spec.Problem](cause)
	if !reported {
		problem = spec.Problem{Code: code, Message: what + " " + end}
	}
	// The count is the whole container's, so only a rise in this process's life points to it.
	if !reported && p.child.status.Signal() == syscall.SIGKILL && oomKills() > p.oomKills {
		problem.Code, problem.Message = spec.OutOfMemory, what+" was killed by the kernel at its container's memory limit (OOMKilled)"
	}
	problem.LogTail = p.Tail()
	return problem
}

// DescribeExit says how a process ended, in words that follow its name.
func DescribeExit(state *os.ProcessState) string {
	status, _ := state.Sys().(syscall.WaitStatus)
	return describeStatus(status)
}

func describeStatus(status syscall.WaitStatus) string {
	if !status.Signaled() {
		return fmt.Sprintf("exited with code %d", status.ExitStatus())
	}
	return fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), status.Signal())
}
