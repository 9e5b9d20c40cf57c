//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// backlog is what one pool has yet to submit, beside how many of its jobs wait.
type backlog struct {
	replicas []*replica
	waiting  int
}

func (l *Launcher) backlogs() map[string]backlog {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := map[string]backlog{}
	for _, r := range l.replicas {
		b := all[r.Pool]
		if r.Phase == spec.Queued && r.array == nil {
			b.replicas = append(b.replicas, r)
		} else if r.Phase == spec.Queued {
			b.waiting++
		}
		all[r.Pool] = b
	}
	maps.DeleteFunc(all, func(_ string, b backlog) bool { return len(b.replicas) == 0 })
	return all
}

// submit makes at most one submission for each pool, and returns when to come back, or zero.
func (l *Launcher) submit(ctx context.Context) (next time.Time) {
	backlogs := l.backlogs()
	if len(backlogs) == 0 {
		return next
	}
	// max_queued is live, and a launch has it only as it was.
	specs, err := backend.LoadSpecs(ctx, l.cluster.Store())
	if leased, leaseErr := l.leased(); !leased || errors.Join(err, leaseErr) != nil {
		return time.Now().Add(time.Second) // the head reports the outage, or is about to end
	}
	next = time.Now().Add(l.interval)
	for _, pool := range slices.Sorted(maps.Keys(backlogs)) {
		if l.paces[pool] == nil {
			l.paces[pool] = &pace{}
		}
		b, p := backlogs[pool], l.paces[pool]
		current := specs.Pools[pool].Spec
		if current == nil {
			current = &b.replicas[0].launch.Pool
		}
		room, why := p.room(time.Now(), b.waiting, current.OnBatch().MaxQueued)
		if room > 0 {
			l.submitArray(ctx, b, room, p)
		} else if why != "" {
			l.mu.Lock()
			for _, r := range b.replicas {
				if r.Phase == spec.Queued {
					r.Reason = why
				}
			}
			l.mu.Unlock()
		}
		if (room > 0 || p.notBefore.After(time.Now())) && p.notBefore.Before(next) {
			next = p.notBefore
		}
	}
	return next
}

func (l *Launcher) submitArray(ctx context.Context, b backlog, room int, p *pace) {
	first := b.replicas[0].launch
	job := jobscript.OfPool(l.cluster.dialect, &first.Pool)
	var problem *spec.Problem
	if l.checked[first.Pool.Name] != first.Revision {
		if problem = l.queue.check(ctx, job); problem == nil {
			l.checked[first.Pool.Name] = first.Revision
		}
	}

	a := newArray(l.cluster.newSubmission(first.Pool.Name))
	var tasks []*replica
	l.mu.Lock()
	for _, r := range b.replicas {
		if r.Phase == spec.Queued && r.Revision == first.Revision && (len(tasks) < room || problem != nil) {
			tasks, a.Replicas = append(tasks, r), append(a.Replicas, r.Name)
			r.array, r.index, r.Reason = a, len(tasks), ""
		}
	}
	l.mu.Unlock()
	if len(tasks) == 0 {
		return
	}

	var err error
	if problem == nil {
		err = l.send(ctx, job, a, tasks)
	}
	refusal, isRefused := errors.AsType[dialect.Refusal](err)
	if refusal.Full {
		p.full(time.Now(), b.waiting, len(tasks), refusal.Message)
	} else if p.accepted(time.Now()); isRefused {
		problem = refused(refusal)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if problem == nil && !refusal.Full {
		l.arrays = append(l.arrays, a)
	}
	if err != nil {
		a.failure = fmt.Errorf("its submission failed: %w", err)
	}
	for _, r := range tasks {
		switch {
		case problem != nil:
			r.array = nil
			l.end(r, "it was refused")
			r.Failure = problem
		case refusal.Full:
			if r.array = nil; r.doomed {
				l.end(r, "it was cancelled before it was submitted")
			}
		case err != nil && r.Phase == spec.Queued:
			r.Reason = a.failure.Error() + "; its job may show up all the same"
		}
	}
}

func (l *Launcher) send(ctx context.Context, job jobscript.Job, a *array, tasks []*replica) error {
	for _, r := range tasks {
		if err := l.cluster.SaveLaunch(r.launch); err != nil {
			return err
		}
	}
	return l.cluster.submit(ctx, l.queue, job, a.submission, jobscript.Replicas(l.place, &tasks[0].launch.Pool, a.Replicas))
}
