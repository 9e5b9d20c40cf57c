// Package shell talks to Bash on a login node: over the user's own ssh, or on this machine.
package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Ready ends a line that tells a program's start from what a profile prints before it.
const Ready = "daskd-ready"

// loginScript has nothing in it that csh, as a user's own shell, would read in another way.
const loginScript = "echo " + Ready + "; exec bash"

const (
	closePatience = 2 * time.Second
	// maxComplaint bounds what is kept of standard error.
	maxComplaint = 4 << 10
)

// Shell is a login shell that reads commands. It can become a program, and is then a pipe to that.
type Shell struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
	ended  chan struct{}
	// explain words the shell's end, given its standard error.
	explain func(complaint string) error

	mu        sync.Mutex
	complaint []byte
}

// userVariables are all that a login shell on this machine takes from
// Terraform's environment. The rest often holds credentials.
var userVariables = []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TZ", "KRB5CCNAME"}

// Here starts a login shell on this machine, which inherits the named variables too.
func Here(ctx context.Context, variables []string) (*Shell, error) {
	cmd := exec.Command("bash", "-lc", loginScript)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(userVariables, name) && !slices.Contains(variables, name)
	})
	return start(ctx, cmd, func(complaint string) error { return fmt.Errorf("the login shell ended: %s", complaint) })
}

func start(ctx context.Context, cmd *exec.Cmd, explain func(string) error) (*Shell, error) {
	s := &Shell{cmd: cmd, ended: make(chan struct{}), explain: explain}
	// Wait would close a pipe of its own making while output is still unread.
	output, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	s.output = bufio.NewReader(output)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = theirs, complaints{s}, detached(), time.Second
	if s.input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	go func() {
		_ = cmd.Wait() // what it printed says more
		close(s.ended)
		// A child that a profile left may hold the other end for ever.
		time.AfterFunc(closePatience, func() { _ = output.Close() })
	}()
	if _, _, err := s.exchange(ctx, nil); err != nil {
		return nil, err
	}
	return s, nil
}

type complaints struct{ *Shell }

func (c complaints) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.complaint = append(c.complaint, data...)
	c.complaint = c.complaint[max(0, len(c.complaint)-maxComplaint):]
	return len(data), nil
}

// exchange sends some input, and returns the output before the next Ready and the rest of that line.
func (s *Shell) exchange(ctx context.Context, input []byte) (output, rest string, err error) {
	defer context.AfterFunc(ctx, func() { _ = s.cmd.Process.Kill() })()
	var all bytes.Buffer
	for _, err = s.input.Write(input); err == nil; {
		var line string
		line, err = s.output.ReadString('\n')
		before, after, found := strings.Cut(line, Ready)
		if all.WriteString(before); found && err == nil {
			return strings.TrimSpace(all.String()), strings.TrimSpace(after), nil
		}
	}
	_ = s.Close()
	if ctx.Err() != nil {
		return "", "", context.Cause(ctx)
	}
	return "", "", s.Err()
}

// Err says why the shell, or the program that it became, has ended.
func (s *Shell) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(cmp.Or(strings.TrimSpace(strings.ReplaceAll(string(s.complaint), "\r", "")), "it gave no reason"))
}

// Failure is the output of a script that failed.
type Failure string

func (f Failure) Error() string { return string(f) }

// Run returns the output of a script. Any error but a Failure has ended the shell.
func (s *Shell) Run(ctx context.Context, script string) (string, error) {
	output, code, err := s.exchange(ctx, fmt.Appendf(nil, "{ %s\n} </dev/null 2>&1; echo %s $?\n", script, Ready))
	if err == nil && code != "0" {
		err = Failure(output)
	}
	return output, err
}

// Upload writes a file. Its path is one word of Bash.
func (s *Shell) Upload(ctx context.Context, path string, data []byte) error {
	// The data follows only once the whole line is read, and what a failure leaves of it must not be run.
	if _, _, err := s.exchange(ctx, fmt.Appendf(nil, "echo %s; head -c %d >%s || exit; echo %[1]s\n", Ready, len(data), path)); err != nil {
		return err
	}
	_, _, err := s.exchange(ctx, data)
	return err
}

// Become replaces the shell with a command, which must first print a line that ends in Ready.
func (s *Shell) Become(ctx context.Context, command string) error {
	_, _, err := s.exchange(ctx, []byte("exec "+command+"\n"))
	return err
}

func (s *Shell) Read(data []byte) (int, error)  { return s.output.Read(data) }
func (s *Shell) Write(data []byte) (int, error) { return s.input.Write(data) }

// Close returns once the shell has ended.
func (s *Shell) Close() error {
	_ = s.input.Close() // fails only if it has ended
	defer time.AfterFunc(closePatience, func() { _ = s.cmd.Process.Kill() }).Stop()
	<-s.ended
	return nil
}
