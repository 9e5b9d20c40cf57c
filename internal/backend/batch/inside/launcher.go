//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// explainPatience is how long a replica's end waits for the system to say why.
const explainPatience = time.Second

// Launcher runs each replica as a job. Its methods only note what is wanted.
// One goroutine runs the system's commands, so a slow system holds up nothing else.
type Launcher struct {
	cluster  *Cluster
	queue    queue
	place    jobscript.Place
	interval time.Duration
	// leased is asked before each submission.
	leased         func() (bool, error)
	changed, nudge chan struct{}

	// These belong to the goroutine. checked has, for each pool, the spec that last passed its queue's limits.
	nextPoll time.Time
	paces    map[string]*pace
	checked  map[string]string

	mu       sync.Mutex
	replicas []*replica
	byName   map[string]*replica
	arrays   []*array
	// hurry asks for a status query ahead of its time.
	hurry bool
	// outages are those of the status query and of cancelling.
	pollErr, cancelErr error
}

var _ backend.Poller = (*Launcher)(nil)

type replica struct {
	backend.Replica
	launch backend.Launch
	// array is nil until it is submitted. index is its place there, from 1.
	array *array
	index int
	// job is the system's latest word on it.
	job   *dialect.Job
	began time.Time
	// doomed replicas are to be cancelled. Exited ones wait for the system's reason.
	doomed, exited bool
}

// array is a submission, until the system has let go of it and its replicas are forgotten.
type array struct {
	*submission
	seen sighting
	// failure is that of a submit command after which the jobs may or may not exist.
	failure error
	// spared has, by index, when a task's job may next be cancelled.
	spared map[int]time.Time
	// unexplained has the indices of replicas that ended before the system said why.
	unexplained map[int]bool
}

// lateArrival is how long a submission that was never listed is looked for, to cancel it.
const lateArrival = 10 * time.Minute

func newArray(s *submission) *array {
	return &array{submission: s, spared: map[int]time.Time{}, unexplained: map[int]bool{}}
}

func (a *array) over() bool {
	return a.seen.over() && (a.Listed || time.Since(a.Submitted) > lateArrival)
}

// Launcher adopts the replicas that it finds, for a head with this spec. It lives until ctx ends.
func (c *Cluster) Launcher(ctx context.Context, cluster *spec.Cluster, leased func() (bool, error)) (*Launcher, error) {
	l := &Launcher{
		cluster: c, queue: c.queue(cluster), place: c.place(cluster, os.Args[0]), interval: cluster.OnBatch().StatusInterval.Value(),
		leased: leased, changed: make(chan struct{}, 1), nudge: make(chan struct{}, 1),
		nextPoll: time.Now(), paces: map[string]*pace{}, checked: map[string]string{}, byName: map[string]*replica{},
	}
	submissions, err := c.submissions(func(s *submission) bool { return !s.isHead() })
	if err != nil {
		return nil, err
	}
	for _, s := range submissions {
		if err := l.adopt(s); err != nil {
			return nil, err
		}
	}
	go c.TrimLogs(ctx)
	go l.work(ctx)
	return l, nil
}

func (l *Launcher) adopt(s *submission) error {
	a := newArray(s)
	l.arrays = append(l.arrays, a)
	for i, name := range s.Replicas {
		launch, err := l.cluster.ReadLaunch(name)
		if folder.IgnoreAbsent(err) != nil {
			return fmt.Errorf("adopting replica %s: %w", name, err)
		}
		// One with no launch was forgotten, and its job is left to be cancelled.
		if err == nil && l.byName[name] == nil {
			r := l.add(launch)
			if r.array, r.index = a, i+1; !l.started(r).IsZero() {
				r.Phase = spec.Running
			}
		}
	}
	return nil
}

func (l *Launcher) add(launch backend.Launch) *replica {
	// A job may wait for longer than a certificate lasts, so it makes its own when it starts.
	launch.Credentials = pki.Bundle{}
	r := &replica{Replica: launch.Listing(), launch: launch}
	l.replicas, l.byName[r.Name] = append(l.replicas, r), r
	return r
}

// started is when a replica's script began, or zero.
func (l *Launcher) started(r *replica) time.Time {
	info, err := os.Stat(l.cluster.replicaStarted(r.Name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (l *Launcher) work(ctx context.Context) {
	for ctx.Err() == nil {
		polled := l.poll(ctx)
		l.cancel(ctx, polled)
		l.discardFinished()
		next := l.submit(ctx)
		wait.Signal(l.changed)

		l.mu.Lock()
		hasJobs := len(l.liveArrays()) > 0
		l.mu.Unlock()
		if hasJobs && (next.IsZero() || l.nextPoll.Before(next)) {
			next = l.nextPoll
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
		case <-l.nudge:
		case <-due:
		}
	}
}

// change notes something under the lock, and has both the head and the goroutine look at it.
func (l *Launcher) change(note func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	note()
	wait.Signal(l.nudge)
	wait.Signal(l.changed)
}

// Start implements backend.Launcher.
func (l *Launcher) Start(_ context.Context, launches []backend.Launch) error {
	l.change(func() {
		for _, launch := range launches {
			l.add(launch)
		}
	})
	return nil
}

// Cancel implements backend.Launcher.
func (l *Launcher) Cancel(_ context.Context, names []string) error {
	l.change(func() {
		for _, name := range names {
			switch r := l.byName[name]; {
			case r == nil || r.Phase == spec.Ended:
			case r.array == nil:
				l.end(r, "it was cancelled before it was submitted")
			default:
				r.doomed, l.hurry = true, l.hurry || r.job == nil
			}
		}
	})
	return nil
}

// Exited implements backend.Poller.
func (l *Launcher) Exited(name string, explained bool) {
	end := func() {
		if r := l.byName[name]; r != nil && r.Phase != spec.Ended {
			r.array.unexplained[r.index] = !explained
			l.end(r, "its daskd has exited")
		}
	}
	l.change(func() {
		r := l.byName[name]
		if r == nil || r.array == nil || r.Phase == spec.Ended {
			return
		}
		r.exited, r.array.spared[r.index] = true, time.Now().Add(recancelAfter)
		if explained {
			end()
		} else {
			l.hurry = true
			time.AfterFunc(explainPatience, func() { l.change(end) })
		}
	})
}

// Forget implements backend.Launcher.
func (l *Launcher) Forget(_ context.Context, names []string) error {
	l.change(func() {
		for _, name := range names {
			// A job that came and went between two queries has only this mark to show that it is not still to come.
			if r := l.byName[name]; r != nil && r.array != nil && !r.array.Listed && !l.started(r).IsZero() {
				_ = os.Mkdir(l.cluster.submissionStarted(r.array.Name), 0o700) // without it, a destroy only takes longer
			}
			delete(l.byName, name)
		}
		l.replicas = slices.DeleteFunc(l.replicas, func(r *replica) bool { return l.byName[r.Name] == nil })
	})
	return l.cluster.Forget(names)
}

// List implements backend.Launcher. While the system does not answer, it is the last that was known.
func (l *Launcher) List(context.Context) ([]backend.Replica, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := make([]backend.Replica, len(l.replicas))
	for i, r := range l.replicas {
		listed[i] = r.Replica
	}
	return listed, nil
}

// Outage implements backend.Poller.
func (l *Launcher) Outage() error {
	succession := l.cluster.successionFault()
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.pollErr, l.cancelErr, succession)
}

// Tail implements backend.Launcher.
func (l *Launcher) Tail(_ context.Context, name string) string {
	return folder.LastLines(l.cluster.ReplicaLog(name))
}

// Changed implements backend.Launcher.
func (l *Launcher) Changed() <-chan struct{} { return l.changed }

// Abandon ends the jobs of a cluster that no one wants, whose records may be gone, and removes its state.
func (l *Launcher) Abandon(ctx context.Context) error {
	var submissions []*submission
	l.mu.Lock()
	for _, a := range l.arrays {
		submissions = append(submissions, new(*a.submission))
	}
	l.mu.Unlock()
	return errors.Join(l.cluster.endSubmissions(ctx, l.queue, submissions), l.cluster.removeState())
}
