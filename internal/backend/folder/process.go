//go:build unix

package folder

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// ownerVariable marks each process of a cluster with FOLDER/head or
// FOLDER/REPLICA. Children inherit it, so unlike a process id it also finds
// what a task left running, and never matches a stranger after a reboot.
const ownerVariable = "DASKD_OWNER"

// HeadOwner cannot be a replica's name, which always has a hyphen.
const HeadOwner = "head"

const killTimeout = 30 * time.Second

// Resolved follows links, so that two spellings of one state_dir mark processes alike.
func (f Folder) Resolved() Folder {
	if parent, err := filepath.EvalSymlinks(filepath.Dir(string(f))); err == nil {
		return Folder(filepath.Join(parent, filepath.Base(string(f))))
	}
	return f
}

// Mark is the entry of the environment by which Kill finds an owner's processes.
func (f Folder) Mark(owner string) string { return ownerVariable + "=" + f.Resolved().Path(owner) }

// Detach starts a marked process that outlives this one and its terminal, with its output in a log.
func (f Folder) Detach(cmd *exec.Cmd, owner, logPath string) error {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = slices.Concat(cmd.Env, []string{f.Mark(owner)})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// KillOwner is Kill for one owner.
func (f Folder) KillOwner(ctx context.Context, owner string) error {
	return f.Kill(ctx, func(found string) bool { return found == owner })
}

// Kill ends the cluster's processes on this machine whose owner matches, apart
// from the caller, and waits until they are gone.
func (f Folder) Kill(ctx context.Context, match func(owner string) bool) error {
	prefix := f.Mark("") + "/"
	var found []int32
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	err := wait.Until(ctx, 10*time.Millisecond, func() (bool, error) {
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
