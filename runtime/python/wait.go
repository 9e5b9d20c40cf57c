//go:build unix

package python

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// child is a child process that leads its own group, whether daskd started or adopted it.
type child struct {
	pid int
	// The lock keeps a kill from reaching an id that has gone to another process.
	mu     sync.Mutex
	ended  bool
	status syscall.WaitStatus
}

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		_ = syscall.Kill(c.pid, syscall.SIGKILL)
	}
}

// wait returns when the process has ended, and kills the rest of its group.
func (c *child) wait() {
	onChildEnds(func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		pid, err := syscall.Wait4(c.pid, &c.status, syscall.WNOHANG, nil)
		c.ended = pid == c.pid || errors.Is(err, syscall.ECHILD)
		return c.ended
	})
	_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	go onChildEnds(c.reapGroup)
}

// reapGroup collects members that daskd came to adopt, and is true once none is left.
func (c *child) reapGroup() bool {
	for {
		if pid, err := syscall.Wait4(-c.pid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return err != nil
		}
	}
}

// onChildEnds calls done now and after each end of a child, until it is true. A
// blocking wait would take a thread, and those count against the user's process limit.
func onChildEnds(done func() bool) {
	ends := make(chan os.Signal, 1)
	signal.Notify(ends, syscall.SIGCHLD)
	defer signal.Stop(ends)
	for !done() {
		<-ends
	}
}
