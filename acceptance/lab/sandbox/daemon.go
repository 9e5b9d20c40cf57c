//go:build linux

package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
)

const (
	// LogDir holds NAME.log for each daemon.
	LogDir = "/var/log/lab"

	daemonPath   = "PATH=/usr/sbin:/usr/bin:/sbin:/bin"
	logTailLines = 20
	pollInterval = 50 * time.Millisecond
)

// daemonError reports that a daemon ended by itself.
type daemonError struct {
	name  string
	state *os.ProcessState
}

func (e daemonError) Error() string {
	return fmt.Sprintf("%s ended (%s)\n%s", e.name, e.state, logTail(e.name))
}

// StartDaemon runs a program until the sandbox ends. Should it end sooner, the lab fails.
// The daemon's name is the last element of program.
func (box *Sandbox) StartDaemon(program string, args ...string) error {
	name := filepath.Base(program)
	if err := os.MkdirAll(LogDir, 0o755); err != nil {
		return err
	}
	log, err := os.Create(logPath(name))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = RunDir, []string{daemonPath}
	cmd.Stdout, cmd.Stderr = log, log
	// Out of reach of Ctrl-C, so that the command can still use it while cleaning up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait()
		box.fail(daemonError{name, cmd.ProcessState})
	}()
	return nil
}

// StartScript is StartDaemon for lines of shell, which should end in an exec.
func (box *Sandbox) StartScript(name, lines string) error {
	script := filepath.Join(RunDir, "daemons", name)
	if err := WriteFiles(map[string]string{script: "#!/bin/sh -e\n" + lines + "\n"}); err != nil {
		return err
	}
	if err := os.Chmod(script, 0o755); err != nil {
		return err
	}
	return box.StartDaemon(script)
}

// Do runs a program to its end. Its error holds what the program printed.
func Do(ctx context.Context, program string, args ...string) error {
	return install.Run(exec.CommandContext(ctx, program, args...))
}

// Feed is Do with some text as the program's input.
func Feed(ctx context.Context, input, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	return install.Run(cmd)
}

// Await polls until check passes. If time runs out, the error shows the named daemon's log.
func Await(ctx context.Context, daemon string, check func(context.Context) error) error {
	var unmet error
	for ctx.Err() == nil {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if unmet == nil || ctx.Err() == nil {
			unmet = err
		}
		time.Sleep(pollInterval)
	}
	if ctx.Err() == context.Canceled {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s is %w: %w\n%s", daemon, context.Cause(ctx), unmet, logTail(daemon))
}

// Accepts is a check that something listens at address.
func Accepts(network, address string) func(context.Context) error {
	return func(ctx context.Context) error {
		connection, err := (&net.Dialer{Timeout: 200 * time.Millisecond}).DialContext(ctx, network, address)
		if err != nil {
			return err
		}
		return connection.Close()
	}
}

func logPath(daemon string) string { return filepath.Join(LogDir, daemon+".log") }

func logTail(daemon string) string {
	log, err := os.ReadFile(logPath(daemon))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return "The end of its log:\n  " + strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  ")
}
