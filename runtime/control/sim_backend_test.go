package control_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

const (
	unlimited = math.MaxInt
	// exitTime is how long a replica takes to end once it is stopped or cancelled.
	exitTime = time.Second
)

// fate is what becomes of one start.
type fate string

const (
	works       fate = "work"
	exitsEarly  fate = "exit"
	lacksDask   fate = "lack-dask"
	mismatches  fate = "mismatch"
	isRefused   fate = "refuse"
	isDropped   fate = "drop"
	hangs       fate = "hang"
	diesYoung   fate = "die-young"
	neverFits   fate = "never-fit"
	ignoresStop fate = "ignore-stop"
)

var fates = []fate{works, exitsEarly, lacksDask, mismatches, isRefused, isDropped, hangs, diesYoung, neverFits, ignoresStop}

// backend is a queue, and the replicas that it runs.
type backend struct {
	*world
	capacity            int
	queueTime, bootTime time.Duration
	// granted, if set, is the walltime of every job, whatever it asks for.
	granted time.Duration
	// fates holds those of each pool's next starts; the last repeats.
	fates map[string][]fate
	jobs  []*job
}

type job struct {
	control.Replica
	shape            control.Pool
	fate             fate
	order            control.Order
	eligible, hidden bool
	joining, exiting bool
	// workers has a slot for each process; nil is one that does not run.
	workers []*worker
}

func (b *backend) job(name string) *job {
	if i := slices.IndexFunc(b.jobs, func(j *job) bool { return j.Name == name }); i >= 0 {
		return b.jobs[i]
	}
	return nil
}

func (b *backend) list() (listed []control.Replica) {
	for _, j := range b.jobs {
		if !j.hidden {
			listed = append(listed, j.Replica)
			j.Deaths = nil
		}
	}
	return listed
}

func (b *backend) obey(out control.Output) {
	for _, start := range out.Start {
		b.submit(start)
	}
	for _, name := range out.Cancel {
		j := b.job(name)
		// A cancel reaches a running replica as SIGTERM.
		if j.InTouch && !j.Evicted {
			j.Evicted, b.news = true, true
		}
		j.eligible = false
		b.after(b.vary(exitTime), func() { b.end(j, "cancelled") })
	}
	b.jobs = slices.DeleteFunc(b.jobs, func(j *job) bool { return j.Phase == spec.Ended && slices.Contains(out.Forget, j.Name) })
	for _, j := range b.jobs {
		if j.InTouch {
			j.order = out.Orders[j.Name]
		}
	}
}

func (b *backend) submit(start control.Start) {
	shape := *b.pool(start.Pool)
	j := &job{
		Replica: control.Replica{Name: start.Replica, Pool: start.Pool, Revision: shape.Revision, Processes: shape.Processes},
		shape:   shape, fate: works, workers: make([]*worker, shape.Processes),
	}
	if next := b.fates[start.Pool]; len(next) > 0 {
		j.fate = next[0]
		b.fates[start.Pool] = next[min(1, len(next)-1):]
	}
	b.jobs = append(b.jobs, j)
	if j.fate == isRefused {
		j.Failure = &spec.Problem{Code: spec.LaunchRefused, Message: "the queue allows 28 cores"}
		b.end(j, "refused")
		return
	}
	b.after(b.vary(b.queueTime), func() {
		j.eligible = true
		if j.fate == isDropped {
			b.end(j, "dropped from the queue")
		}
	})
}

func (b *backend) advance() {
	running := 0
	for _, j := range b.jobs {
		if j.Phase == spec.Running {
			running++
		}
	}
	for _, j := range b.jobs {
		if j.Phase == spec.Queued && j.eligible && j.Failure == nil {
			if running < b.capacity && j.fate != neverFits {
				running++
				j.Phase, j.Reason, b.news = spec.Running, "", true
				if walltime := cmp.Or(b.granted, j.shape.Walltime); walltime > 0 {
					b.limit(j, b.now.Add(walltime))
				}
			} else if j.Reason == "" {
				j.Reason, b.news = "no node has room", true
			}
		}
		if j.Phase == spec.Running && !b.headDown {
			b.supervise(j)
		}
	}
}

func (b *backend) limit(j *job, deadline time.Time) {
	j.Deadline, b.news = deadline, true
	moot := func() bool { return j.Phase == spec.Ended || !j.Deadline.Equal(deadline) }
	b.schedule(event{at: deadline, moot: moot, do: func() {
		if !moot() {
			b.end(j, "TIMEOUT")
		}
	}})
}

// supervise does what daskd replica does.
func (b *backend) supervise(j *job) {
	switch {
	case !j.InTouch:
		b.join(j)
	case j.order == control.Stop && j.fate != ignoresStop && !j.exiting:
		j.exiting = true
		b.after(b.vary(exitTime), func() { b.end(j, "exit 0") })
	case j.order == 0 && j.fate != hangs && j.Failure == nil:
		for slot := range j.workers {
			if j.workers[slot] == nil {
				b.boot(j, slot)
			}
		}
	}
}

func (b *backend) join(j *job) {
	if j.joining {
		return
	}
	j.joining = true
	b.after(b.vary(b.bootTime/2), func() {
		j.joining = false
		switch {
		case j.Phase != spec.Running || b.headDown:
		case j.fate == exitsEarly:
			j.LogTail = "Segmentation fault"
			b.end(j, "exit 139")
		case j.fate == lacksDask:
			j.Failure = &spec.Problem{Code: spec.DaskMissing, Message: "python3 cannot import distributed"}
			b.end(j, "exit 1")
		case j.fate == mismatches:
			j.Failure = &spec.Problem{Code: spec.VersionMismatch, Message: "it has Dask 2025.1.0 and the head has 2026.8.0"}
			b.end(j, "exit 1")
		default:
			j.InTouch, b.news = true, true
		}
	})
}

func (b *backend) boot(j *job, slot int) {
	w := &worker{job: j, slot: slot, name: fmt.Sprintf("%s-%d", j.Name, slot)}
	j.workers[slot] = w
	b.after(b.vary(b.bootTime/2), func() {
		if j.workers[slot] != w {
			return
		}
		b.engine.register(w)
		if j.fate == diesYoung {
			b.after(2*time.Second, func() { b.end(j, "exit 137") })
		}
	})
}

func (b *backend) end(j *job, reason string) {
	if j.Phase != spec.Ended {
		j.Phase, j.Reason, b.news = spec.Ended, reason, true
		b.killWorkers(j)
	}
}

func (b *backend) killWorkers(j *job) {
	for _, w := range j.workers {
		if w != nil {
			b.engine.remove(w)
		}
	}
}

func (b *backend) loseHead() {
	for _, j := range b.jobs {
		j.InTouch, j.order = false, 0
		clear(j.workers)
	}
}
