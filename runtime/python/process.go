//go:build unix

package python

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// outputPatience bounds the wait for a pipe that a task's daemon keeps open.
const outputPatience = 500 * time.Millisecond

// Command says how to run one Python process.
type Command struct {
	// Role is the module of daskd's Python to run: "engine", "worker" or "probe".
	Role   string
	Python string
	// Env is the whole environment; a later entry wins over an earlier one.
	Env []string
	// Log takes the process's output, each line after LogPrefix.
	Log       io.Writer
	LogPrefix string
}

// Process is a running Python, in a process group of its own.
type Process struct {
	*Link
	cmd    *exec.Cmd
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
	p := &Process{done: make(chan struct{}), oomKills: oomKills()}
	// Tasks write relative paths, so they run where nothing is cleaned up after them.
	home := lookup(c.Env, "HOME")
	interpreter, err := findInterpreter(c.Python, lookup(c.Env, "PATH"), home)
	if err != nil {
		return nil, unusable(c.Python, err)
	}
	p.cmd = exec.Command(interpreter, filepath.Join(string(s), "daskd_main.py"), c.Role)
	p.cmd.Env = c.Env
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if info, err := os.Stat(home); err == nil && info.IsDir() {
		p.cmd.Dir = home
	}

	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.Link = NewLink(ours)
	outputReader, outputWriter, err := os.Pipe()
	if err != nil {
		p.Close()
		return nil, err
	}
	defer outputWriter.Close()
	p.cmd.ExtraFiles, p.cmd.Stdout, p.cmd.Stderr = []*os.File{theirs}, outputWriter, outputWriter

	if err := p.cmd.Start(); err != nil {
		p.Close()
		_ = outputReader.Close()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC) {
			return nil, unusable(c.Python, err)
		}
		return nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer outputReader.Close()
		p.output.copy(outputReader, c.Log, c.LogPrefix)
	}()
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // ProcessState has the outcome
		p.killGroup()
		// Forked children may hold the other ends open.
		deadline := time.Now().Add(outputPatience)
		_ = errors.Join(outputReader.SetReadDeadline(deadline), ours.SetDeadline(deadline))
		<-copied
	}()
	return p, nil
}

func unusable(python string, cause error) spec.Problem {
	return spec.Problem{Code: spec.PythonMissing, Message: fmt.Sprintf("python = %q cannot be run: %v", python, cause)}
}

func lookup(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

// findInterpreter searches the PATH that the process will have, not daskd's own.
func findInterpreter(python, path, home string) (string, error) {
	if rest, found := strings.CutPrefix(python, "~/"); found {
		return filepath.Join(home, rest), nil
	}
	if filepath.IsAbs(python) {
		return python, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, python)); err == nil && filepath.IsAbs(found) {
			return found, nil
		}
	}
	return "", fmt.Errorf("it is not on the PATH, which is %s", cmp.Or(path, "empty"))
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "link"), os.NewFile(uintptr(pair[1]), "link")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// Pid is the id of the process and of its group.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended and its output is read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Tail returns the last lines of output.
func (p *Process) Tail() string { return p.output.lastLines() }

func (p *Process) killGroup() { _ = syscall.Kill(-p.Pid(), syscall.SIGKILL) }

// Kill ends the process, and then its group, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.done
}

// Explain turns the error that ended a link into a problem. It waits for the
// process to end, and kills one that only closed its link.
func (p *Process) Explain(what string, code spec.Code, cause error) spec.Problem {
	var end string
	select {
	case <-p.done:
		end = DescribeExit(p.cmd.ProcessState)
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
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); !reported && status.Signal() == syscall.SIGKILL && oomKills() > p.oomKills {
		problem.Code, problem.Message = spec.OutOfMemory, what+" was killed by the kernel at its container's memory limit (OOMKilled)"
	}
	problem.LogTail = p.Tail()
	return problem
}

// DescribeExit says how a process ended, in words that follow its name.
func DescribeExit(state *os.ProcessState) string {
	status, _ := state.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		return fmt.Sprintf("exited with code %d", state.ExitCode())
	}
	return fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), status.Signal())
}
