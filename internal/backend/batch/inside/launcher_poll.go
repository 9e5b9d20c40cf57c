//go:build unix

package inside

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// deadlineJitter is how far two answers about one walltime may be apart.
	deadlineJitter = 5 * time.Second
	// staleWalltime is how far a system's count may lag. More time than that is an extension.
	staleWalltime = 5 * time.Minute
)

var runtimeFailure = regexp.MustCompile(`(?m)^(runtime: failed to create new OS thread|fatal error: .*(memory|address space)).*$`)

func (l *Launcher) liveArrays() []*array {
	return slices.DeleteFunc(slices.Clone(l.arrays), func(a *array) bool { return a.over() })
}

// poll makes the status query if it is due, and reports whether it has a fresh
// answer. A query in a hurry takes the place of the next, so the rate stays one an interval.
func (l *Launcher) poll(ctx context.Context) bool {
	l.mu.Lock()
	live, hurry, asked := l.liveArrays(), l.hurry, time.Now()
	l.hurry = false
	l.mu.Unlock()
	if len(live) == 0 || asked.Before(l.nextPoll) && (!hurry || asked.Before(l.nextPoll.Add(-l.interval))) {
		return false
	}
	submissions := make([]*submission, len(live))
	for i, a := range live {
		submissions[i] = a.submission
	}
	sightings, err := l.queue.look(ctx, submissions)
	// A system that is slow to answer is asked less often.
	l.nextPoll = time.Now().Add(l.interval + max(0, l.nextPoll.Sub(asked)))

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pollErr = err; err != nil {
		return false
	}
	for _, a := range live {
		l.observe(a, sightings[a.Name], asked)
	}
	return true
}

func (l *Launcher) observe(a *array, seen sighting, asked time.Time) {
	a.seen = seen
	if a.learn(seen) {
		_ = l.cluster.record(a.submission) // the name finds the job all the same
	}
	tasks := map[int]*dialect.Job{}
	for i, job := range seen.jobs {
		if other := tasks[job.Index]; other == nil || other.State == dialect.Ended {
			tasks[job.Index] = &seen.jobs[i]
		}
	}
	for i, name := range a.Replicas {
		switch r, job := l.byName[name], tasks[i+1]; {
		case a.unexplained[i+1] && job != nil && job.State == dialect.Ended:
			delete(a.unexplained, i+1)
			l.addToLog(name, strings.TrimSpace(l.cluster.systemOutput(a.submission, i+1)+"\n"+describe(*job)))
		case r == nil || r.array != a || r.Phase == spec.Ended:
		case job != nil:
			l.follow(r, job, asked)
		case seen.gone && a.failure != nil && a.ID == "":
			l.end(r, a.failure.Error())
		case seen.gone || len(seen.jobs) > 0:
			l.endWithJob(r, "its job has left the batch system")
		case r.doomed:
			// Should the job show after all, it is cancelled then, and could not start in any case.
			l.end(r, "it was cancelled")
		case !a.Listed && a.ID != "" && asked.Sub(a.Submitted) > listingPatience:
			r.Reason = a.unlisted()
		}
	}
}

// follow takes in the system's word on a replica's job.
func (l *Launcher) follow(r *replica, job *dialect.Job, asked time.Time) {
	hasRun := r.Phase == spec.Running
	r.job, r.Reason, r.Failure = job, "", nil
	switch {
	case job.State == dialect.Ended || job.State == dialect.Ending && r.exited:
		l.endWithJob(r, describe(*job))
	case job.State == dialect.Impossible:
		l.end(r, describe(*job))
		r.Failure = &spec.Problem{Code: spec.LaunchRefused, Message: r.Reason, LogTail: r.LogTail}
	case job.State >= dialect.Running:
		r.Phase = spec.Running
		l.followWalltime(r, asked)
	case hasRun && !l.started(r).IsZero():
		l.end(r, fmt.Sprintf("job %s was put back in the queue", job.ID))
	case job.State == dialect.Held:
		r.Phase, r.Reason = spec.Queued, describe(*job)
		r.Failure = &spec.Problem{Code: spec.ReplicaHeld, Message: r.Reason}
	default:
		if r.Phase = spec.Queued; job.Reason != "" {
			r.Reason = describe(*job)
		}
	}
}

func (l *Launcher) followWalltime(r *replica, asked time.Time) {
	if r.job.State == dialect.Ending {
		// It is not marked as evicted: a job that failed by itself passes through this state too.
		r.Grace = l.cluster.dialect.Syntax().Grace
		return
	}
	if r.began.IsZero() {
		if r.began = l.started(r); r.began.IsZero() || r.began.After(asked) {
			r.began = asked
		}
	}
	deadline := endOfWalltime(r.began.Add(r.launch.Pool.OnBatch().Walltime.Value()), asked, r.job.Left)
	if deadline.Sub(r.Deadline).Abs() > deadlineJitter {
		r.Deadline = deadline
	}
}

// endOfWalltime weighs the job's own clock against the time that the system said was left.
func endOfWalltime(own, asked time.Time, left time.Duration) time.Time {
	if said := asked.Add(left); left > 0 && (said.Before(own) || said.Sub(own) > staleWalltime) {
		return said
	}
	return own
}

func (l *Launcher) endWithJob(r *replica, reason string) {
	if !r.doomed && l.started(r).IsZero() {
		reason += fmt.Sprintf("; its script never began in %s, which compute nodes must be able to write", l.cluster.Path())
	}
	l.end(r, reason)
}

func (l *Launcher) end(r *replica, reason string) {
	r.Phase, r.Reason, r.Failure = spec.Ended, reason, nil
	if r.array == nil || r.doomed {
		return
	}
	path := l.cluster.ReplicaLog(r.Name)
	if !r.array.unexplained[r.index] {
		l.addToLog(r.Name, l.cluster.systemOutput(r.array.submission, r.index))
	}
	r.LogTail = folder.LastLines(path)
	// Under a tight limit on threads or address space daskd itself dies, and says why far above the tail.
	if fatal := folder.FindLine(path, runtimeFailure); fatal != "" {
		r.Reason += "; look at the job's limits on processes and virtual memory, since its daskd said: " + fatal
	}
}

// addToLog keeps the system's words for as long as a replica's own. With a full disk they are lost.
func (l *Launcher) addToLog(replica, words string) {
	if words == "" {
		return
	}
	if log, err := os.OpenFile(l.cluster.ReplicaLog(replica), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_, _ = fmt.Fprintln(log, words)
		_ = log.Close()
	}
}

// cancel ends the jobs of doomed replicas, and after a fresh answer any job that has outlived its replica.
func (l *Launcher) cancel(ctx context.Context, fresh bool) {
	var jobs []dialect.Job
	var waiting []*replica
	l.mu.Lock()
	now := time.Now()
	for _, a := range l.arrays {
		for _, job := range a.seen.jobs {
			var r *replica
			if job.Index >= 1 && job.Index <= len(a.Replicas) {
				r = l.byName[a.Replicas[job.Index-1]]
			}
			outlived := r == nil || r.array != a || r.Phase == spec.Ended
			if job.State >= dialect.Ending || now.Before(a.spared[job.Index]) || outlived && !fresh || !outlived && !r.doomed {
				continue
			}
			jobs, a.spared[job.Index] = append(jobs, job), now.Add(recancelAfter)
			if !outlived && job.State != dialect.Running {
				waiting = append(waiting, r)
			}
		}
	}
	if len(jobs) == 0 && fresh {
		l.cancelErr = nil
	}
	l.mu.Unlock()
	if len(jobs) == 0 {
		return
	}

	err := l.cluster.dialect.Cancel(ctx, l.queue.run, jobs)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancelErr = err; err != nil {
		return
	}
	for _, r := range waiting {
		l.end(r, "it was cancelled while queued")
	}
}

func (l *Launcher) discardFinished() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrays = slices.DeleteFunc(l.arrays, func(a *array) bool {
		listed := slices.ContainsFunc(a.Replicas, func(name string) bool { return l.byName[name] != nil })
		return a.over() && !listed && l.cluster.discard(a.submission) == nil
	})
}
