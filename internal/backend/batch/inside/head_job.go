//go:build unix

package inside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// longestHandOver is how long before its walltime a head makes way, at most.
const longestHandOver = 30 * time.Second

func headRefused(problem *spec.Problem) error {
	problem.Message = "the head's job: " + problem.Message
	problem.Mend = cmp.Or(problem.Mend, "Change batch.head_job so that the system accepts it.")
	return *problem
}

func (c *Cluster) checkHeadJob(ctx context.Context, cluster *spec.Cluster) error {
	if problem := c.queue(cluster).check(ctx, jobscript.OfHead(c.dialect, cluster.OnBatch().HeadJob)); problem != nil {
		return headRefused(problem)
	}
	return nil
}

func (c *Cluster) submitHead(ctx context.Context, a appointment, daskd string) error {
	if err := c.checkHeadJob(ctx, &a.Cluster); err != nil {
		return err
	}
	at, job, s := c.place(&a.Cluster, daskd), jobscript.OfHead(c.dialect, a.Cluster.OnBatch().HeadJob), c.newSubmission("", nil)
	err := c.submit(ctx, c.queue(&a.Cluster), job, s, jobscript.HeadJob(at, job, append(supervisorCommand(at, a), "--job", s.Name)))
	if refusal, ok := errors.AsType[dialect.Refusal](err); ok {
		return headRefused(refused(refusal))
	}
	return err
}

// relay is for the supervisor in a head's job. It queues a successor, which
// waits for the lease if it starts early, and returns when it is time to make way.
func (c *Cluster) relay(ctx context.Context, logger hclog.Logger, a appointment, job, daskd string) {
	began, walltime := time.Now(), a.Cluster.OnBatch().HeadJob.Walltime.Value()
	var waited time.Duration
	// If the system does not say, the job has what it asked for.
	own, _ := c.submissions(func(s *submission) bool { return s.Name == job })
	if sightings, _ := c.queue(&a.Cluster).look(ctx, own); len(sightings[job].jobs) > 0 {
		waited = began.Sub(own[0].Submitted)
		walltime = endOfWalltime(began.Add(walltime), began, sightings[job].jobs[0].Left).Sub(began)
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(walltime-min(walltime/10, longestHandOver)))
	defer cancel()

	lead := min(max(2*waited, walltime/4), walltime/2)
	for pause := time.Until(began.Add(walltime - lead)); wait.For(ctx, pause); pause = lead / 10 {
		// These are its predecessor's, and that of a try which may have got through.
		err := c.endJobs(ctx, func(s *submission) bool { return s.isHead() && s.Name != job })
		if err == nil {
			err = c.submitHead(ctx, a, daskd)
		}
		if err == nil {
			logger.Info("queued the next head's job", "walltime_left", time.Until(began.Add(walltime)).Round(time.Second))
			break
		}
		logger.Error("the next head's job could not be queued", "error", err)
	}
	<-ctx.Done()
}

// headJobWatch keeps an agent to one status query an interval, however often it is asked.
type headJobWatch struct {
	mu      sync.Mutex
	head    backend.Head
	expires time.Time
}

func (w *headJobWatch) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expires = time.Time{}
}

// look is the word on a head that holds no lease: it is dead unless a job of it is on its way.
func (w *headJobWatch) look(ctx context.Context, c *Cluster) (backend.Head, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	submissions, err := c.submissions((*submission).isHead)
	if len(submissions) == 0 {
		return backend.Head{Cause: c.Death("no process of it runs")}, err
	}
	if time.Now().Before(w.expires) {
		return w.head, nil
	}
	last, _ := c.appointment() // only its settings matter, and they have defaults
	sightings, err := c.queue(&last.Cluster).look(ctx, submissions)
	if err != nil {
		return backend.Head{}, err
	}
	head := backend.Head{Cause: c.Death("its job has ended")}
	for _, s := range submissions {
		if !head.Alive {
			head = c.judgeHeadJob(s, sightings[s.Name])
		}
	}
	w.head, w.expires = head, time.Now().Add(last.Cluster.OnBatch().StatusInterval.Value())
	return head, nil
}

func (c *Cluster) judgeHeadJob(s *submission, seen sighting) backend.Head {
	pending := func(why string) backend.Head {
		return backend.Head{Alive: true, Pending: true, Cause: spec.Problem{Code: spec.HeadPending, Message: why}}
	}
	dead := func(why string) backend.Head {
		cause := c.Death(why)
		cause.LogTail = cmp.Or(cause.LogTail, c.systemOutput(s, 1))
		return backend.Head{Cause: cause}
	}
	switch {
	case seen.gone:
		return dead("its job has left the batch system")
	case len(seen.jobs) == 0:
		return pending(fmt.Sprintf("the batch system does not list its job %s at present", s.Name))
	}
	switch job := seen.jobs[0]; job.State {
	case dialect.Waiting, dialect.Running:
		return pending(describe(job))
	default:
		return dead(describe(job))
	}
}
