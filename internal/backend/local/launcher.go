//go:build unix

package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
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
	return &replica{launch: launch, Replica: backend.Replica{
		Name: launch.Name, Pool: poolOf(launch.Name), Revision: launch.Revision, Processes: launch.Pool.Processes,
	}}
}

// Launcher adopts the replicas that it finds. It lives until ctx ends.
func (f Folder) Launcher(ctx context.Context) (backend.Launcher, error) {
	l := &launcher{folder: f, changed: make(chan struct{}, 1)}
	entries, err := os.ReadDir(f.path(replicasDir))
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		if poolOf(entry.Name()) != "" {
			l.adopt(ctx, entry.Name())
		}
	}
	l.admit(ctx)
	go f.trimLogs(ctx)
	return l, nil
}

func (l *launcher) adopt(ctx context.Context, name string) {
	launch, readErr := l.folder.ReadLaunch(name)
	launch.Name = name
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

// ReadLaunch returns what a replica was given.
func (f Folder) ReadLaunch(name string) (backend.Launch, error) {
	var launch backend.Launch
	data, err := os.ReadFile(f.replicaLaunch(name))
	if err == nil {
		err = json.Unmarshal(data, &launch)
	}
	return launch, err
}

// JoinAsReplica is for the process that a launcher starts. It returns the address to listen on.
func (f Folder) JoinAsReplica() (host string) {
	// The lock must end with the replica, so its workers must not inherit it.
	syscall.CloseOnExec(lockDescriptor)
	return loopback
}

func (l *launcher) save(r *replica) error {
	data, err := json.Marshal(r.launch)
	if err != nil {
		return err
	}
	// Mkdir, not MkdirAll: a cluster that is being destroyed must not come back.
	if err := os.Mkdir(l.folder.ReplicaScratch(r.Name), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.WriteFile(l.folder.replicaLaunch(r.Name), data, 0o600)
}

func (l *launcher) Start(ctx context.Context, launches []backend.Launch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, launch := range launches {
		r := newReplica(launch)
		l.replicas = append(l.replicas, r)
		if err := l.save(r); err != nil {
			r.Phase, r.Reason = spec.Ended, err.Error()
		}
	}
	l.admit(ctx)
	l.signal()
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
		if err := l.save(r); err != nil {
			return err
		}
	}
	cmd, err := f.spawn(ctx, r.Name, f.replicaLock(r.Name), f.replicaLog(r.Name), os.Args[0], "replica", "--local", string(f), r.Name)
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
	l.signal()
}

// bury ends what a replica left running before its GPUs go to another.
func (l *launcher) bury(ctx context.Context, r *replica, reason string) {
	if err := l.folder.kill(ctx, func(owner string) bool { return owner == r.Name }); err != nil {
		reason += "; " + err.Error()
	}
	r.Phase, r.Reason, r.LogTail = spec.Ended, reason, lastLines(l.folder.replicaLog(r.Name))
}

func (l *launcher) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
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
	return lastLines(l.folder.replicaLog(name))
}

func (l *launcher) Cancel(ctx context.Context, names []string) error {
	l.mu.Lock()
	for _, r := range l.replicas {
		if r.Phase == spec.Queued && slices.Contains(names, r.Name) {
			r.Phase, r.Reason = spec.Ended, "it was cancelled while queued"
			l.signal()
		}
	}
	l.mu.Unlock()
	return l.folder.kill(ctx, func(owner string) bool { return slices.Contains(names, owner) })
}

func (l *launcher) Forget(_ context.Context, names []string) (err error) {
	l.mu.Lock()
	l.replicas = slices.DeleteFunc(l.replicas, func(r *replica) bool { return slices.Contains(names, r.Name) })
	l.mu.Unlock()
	for _, name := range names {
		err = errors.Join(err, python.RemoveScratch(l.folder.ReplicaScratch(name)))
	}
	return errors.Join(err, l.folder.pruneLogs())
}
