//go:build unix

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// ownerVariable marks each process of a cluster with FOLDER/head or
// FOLDER/REPLICA. Children inherit it, so unlike a process id it also finds
// what a task left running, and never matches a stranger after a reboot.
const ownerVariable = "DASKD_OWNER"

// headOwner cannot be a replica's name, which always has a hyphen.
const headOwner = "head"

// lockDescriptor is where a head or replica finds the lock that shows it alive.
const lockDescriptor = 3

const killTimeout = 30 * time.Second

// resolved follows links, so that two spellings of one state_dir mark processes alike.
func (f Folder) resolved() Folder {
	if parent, err := filepath.EvalSymlinks(filepath.Dir(string(f))); err == nil {
		return Folder(filepath.Join(parent, filepath.Base(string(f))))
	}
	return f
}

// spawn starts a detached daskd. It takes the lock first and hands it down, so
// that there is no instant at which the process lives and looks dead.
func (f Folder) spawn(ctx context.Context, owner, lockPath, logPath, daskd string, args ...string) (*exec.Cmd, error) {
	lock, err := os.OpenFile(lockPath, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	// Someone who only asks whether it is held has the lock for an instant.
	if err := until(ctx, 2*time.Second, func() (bool, error) { return tryLock(lock, syscall.LOCK_EX) }); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lockPath, err)
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	env, err := f.environment()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(daskd, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, []*os.File{lock}
	cmd.Env = slices.Concat(env, []string{ownerVariable + "=" + f.resolved().path(owner)})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, cmd.Start()
}

// inheritedLock takes over the lock that spawn handed down, and keeps it from children.
func inheritedLock() *os.File {
	syscall.CloseOnExec(lockDescriptor)
	return os.NewFile(lockDescriptor, "lock")
}

func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func isLocked(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, ignoreAbsent(err)
	}
	defer file.Close()
	free, err := tryLock(file, syscall.LOCK_SH)
	return !free, err
}

func awaitUnlock(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH), syscall.EINTR) {
		continue
	}
}

// kill ends the cluster's processes whose owner matches, apart from the
// caller, and waits until they are gone.
func (f Folder) kill(ctx context.Context, match func(owner string) bool) error {
	prefix := ownerVariable + "=" + string(f.resolved()) + "/"
	var found []int32
	err := until(ctx, killTimeout, func() (bool, error) {
		pids, err := process.PidsWithContext(ctx)
		found = nil
		for _, pid := range pids {
			// Processes of other users, and those that have just ended, give an error.
			env, _ := (&process.Process{Pid: pid}).EnvironWithContext(ctx)
			if int(pid) != os.Getpid() && slices.ContainsFunc(env, func(entry string) bool {
				owner, ours := strings.CutPrefix(entry, prefix)
				return ours && !strings.Contains(owner, "/") && match(owner)
			}) {
				found = append(found, pid)
				_ = syscall.Kill(int(pid), syscall.SIGKILL) // the next round sees whether it worked
			}
		}
		return len(found) == 0, err
	})
	if err != nil {
		return fmt.Errorf("ending processes %v of %s: %w", found, f, err)
	}
	return nil
}

func until(ctx context.Context, timeout time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}
