//go:build unix

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// lockDescriptor is where a head or replica finds the lock that shows it alive.
const lockDescriptor = 3

// spawn starts a detached daskd. It takes the lock first and hands it down, so
// that there is no instant at which the process lives and looks dead.
func (f Folder) spawn(ctx context.Context, owner, lockPath, logPath, daskd string, args ...string) (*exec.Cmd, error) {
	lock, err := os.OpenFile(lockPath, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	// Someone who only asks whether it is held has the lock for an instant.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := wait.Until(ctx, 10*time.Millisecond, func() (bool, error) { return tryLock(lock, syscall.LOCK_EX) }); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lockPath, err)
	}
	cmd := exec.Command(daskd, args...)
	if cmd.Env, err = f.environment(); err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{lock}
	return cmd, f.Detach(cmd, owner, logPath)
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
		return false, folder.IgnoreAbsent(err)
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
