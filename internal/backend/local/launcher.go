//go:build unix

package local

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// launcher runs each replica as a detached process with a folder of its own.
// A replica is queued only while it waits for GPUs.
type launcher struct {
	folder  Folder
	changed chan struct{}

	mu       sync.Mutex
	replicas []*replica
}

type replica struct {
	backend.Replica
	launch backend.Launch
}

func newReplica(launch backend.Launch) *replica {
	return &replica{launch: launch, Replica: launch.Listing()}
}

// Launcher adopts the replicas that it finds. It lives until ctx ends.
func (f Folder) Launcher(ctx context.Context) (backend.Launcher, error) {
	l := &launcher{folder: f, changed: make(chan struct{}, 1)}
	entries, err := os.ReadDir(f.Path(folder.ReplicasDir))
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		if folder.PoolOf(entry.Name()) != "" {
			l.adopt(ctx, entry.Name())
		}
	}
	l.admit(ctx)
	go f.TrimLogs(ctx)
	return l, nil
}

func (l *launcher) adopt(ctx context.Context, name string) {
	launch, readErr := l.folder.ReadLaunch(name)
	// These hold even if its launch cannot be read.
	launch.Name, launch.Pool.Name = name, folder.PoolOf(name)
	r := newReplica(launch)
	l.replicas = append(l.replicas, r)
	lock := l.folder.replicaLock(name)
	if _, err := os.Stat(lock); err != nil && readErr == nil {
		return // it is still queued
	}
	r.Phase = spec.Running
	if alive, _ := isLocked(lock); !alive {
		l.bury(ctx, r, "it ended while the cluster had no head")
		return
	}
	go l.watch(ctx, r, func() string {
		awaitUnlock(lock)
		return "it ended, and only the head that started it could have seen how"
	})
}

// JoinAsReplica is for the process that a launcher starts. It returns the address to listen on.
func (f Folder) JoinAsReplica() (host string) {
	// The lock must end with the replica, so its workers must not inherit it.
	syscall.CloseOnExec(lockDescriptor)
	return loopback
}

func (l *launcher) Start(ctx context.Context, launches []backend.Launch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, launch := range launches {
		r := newReplica(launch)
		l.replicas = append(l.replicas, r)
		if err := l.folder.SaveLaunch(r.launch); err != nil {
			r.Phase, r.Reason = spec.Ended, err.Error()
		}
	}
	l.admit(ctx)
	wait.Signal(l.changed)
	return nil
}

// admit runs the queued replicas whose GPUs are free, oldest first.
func (l *launcher) admit(ctx context.Context) {
	for _, r := range l.replicas {
		if r.Phase != spec.Queued {
			continue
		}
		if r.launch.Pool.GPUs > 0 && !l.assignGPUs(ctx, r) {
			continue
		}
		if err := l.run(ctx, r); err != nil {
			r.Phase, r.Reason = spec.Ended, fmt.Sprintf("it could not be started: %v", err)
		}
	}
}

func (l *launcher) run(ctx context.Context, r *replica) error {
	f := l.folder
	if len(r.launch.GPUs) > 0 {
		if err := l.folder.SaveLaunch(r.launch); err != nil {
			return err
		}
	}
	cmd, err := f.spawn(ctx, r.Name, f.replicaLock(r.Name), f.ReplicaLog(r.Name), os.Args[0], "replica", "--local", f.Path(), r.Name)
	if err != nil {
		return err
	}
	r.Phase, r.Reason = spec.Running, ""
	go l.watch(ctx, r, func() string {
		_ = cmd.Wait() // ProcessState has the outcome
		return "it " + python.DescribeExit(cmd.ProcessState)
	})
	return nil
}

func (l *launcher) watch(ctx context.Context, r *replica, awaitEnd func() string) {
	reason := awaitEnd()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bury(ctx, r, reason)
	l.admit(ctx)
	wait.Signal(l.changed)
}

// bury ends what a replica left running before its GPUs go to another.
func (l *launcher) bury(ctx context.Context, r *replica, reason string) {
	if err := l.folder.Kill(ctx, func(owner string) bool { return owner == r.Name }); err != nil {
		reason += "; " + err.Error()
	}
	r.Phase, r.Reason, r.LogTail = spec.Ended, reason, folder.LastLines(l.folder.ReplicaLog(r.Name))
}

func (l *launcher) Changed() <-chan struct{} { return l.changed }

func (l *launcher) List(context.Context) ([]backend.Replica, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := make([]backend.Replica, len(l.replicas))
	for i, r := range l.replicas {
		listed[i] = r.Replica
	}
	return listed, nil
}

func (l *launcher) Tail(_ context.Context, name string) string {
	return folder.LastLines(l.folder.ReplicaLog(name))
}

func (l *launcher) Cancel(ctx context.Context, names []string) error {
	l.mu.Lock()
	for _, r := range l.replicas {
		if r.Phase == spec.Queued && slices.Contains(names, r.Name) {
			r.Phase, r.Reason = spec.Ended, "it was cancelled while queued"
			wait.Signal(l.changed)
		}
	}
	l.mu.Unlock()
	return l.folder.Kill(ctx, func(owner string) bool { return slices.Contains(names, owner) })
}

func (l *launcher) Forget(_ context.Context, names []string) error {
	l.mu.Lock()
	l.replicas = slices.DeleteFunc(l.replicas, func(r *replica) bool { return slices.Contains(names, r.Name) })
	l.mu.Unlock()
	return l.folder.Forget(names)
}
