//go:build unix

package inside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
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

func (c *Cluster) submitHead(ctx context.Context, a appointment, daskd string) (*submission, error) {
	if err := c.checkHeadJob(ctx, &a.Cluster); err != nil {
		return nil, err
	}
	at, job, s := c.place(&a.Cluster, daskd), jobscript.OfHead(c.dialect, a.Cluster.OnBatch().HeadJob), c.newSubmission("")
	err := c.submit(ctx, c.queue(&a.Cluster), job, s, jobscript.HeadJob(at, job, append(supervisorCommand(at, a), "--job", s.Name)))
	if refusal, ok := errors.AsType[dialect.Refusal](err); ok {
		err = headRefused(refused(refusal))
	}
	return s, err
}

// nominate submits a head's job, and returns its name. A head that lives stays
// until that job runs, since replicas would not outwait a long queue.
func (c *Cluster) nominate(ctx context.Context, a appointment, daskd string) (name string, err error) {
	s, err := c.submitHead(ctx, a, daskd)
	if err != nil {
		return "", err
	}
	q, interval := c.queue(&a.Cluster), a.Cluster.OnBatch().StatusInterval.Value()
	var asked time.Time
	err = wait.Until(ctx, beatInterval/5, func() (bool, error) {
		if lives, err := c.headLives(ctx); !lives || c.hasBegun(s) {
			return true, err
		}
		if time.Since(asked) < interval {
			return false, nil
		}
		asked = time.Now()
		return false, c.headJobFault(ctx, q, s)
	})
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return "", errors.Join(fmt.Errorf("the head stays as it was, since the next one's job has not started: %w", err), c.endSubmissions(ctx, q, []*submission{s}))
	}
	return s.Name, nil
}

// headJobFault is nil while a head's job may yet run, which it is taken to while the system does not answer.
func (c *Cluster) headJobFault(ctx context.Context, q queue, s *submission) error {
	sightings, _ := q.look(ctx, []*submission{s})
	s.learn(sightings[s.Name])
	if head := c.judgeHeadJob(s, sightings[s.Name]); !head.Alive {
		return errors.New(head.Cause.Message)
	}
	return nil
}

// relay is for the supervisor in a head's job. It keeps a successor queued, which
// waits for the lease if it starts early, and returns when it is time to make way.
func (c *Cluster) relay(ctx context.Context, logger hclog.Logger, a appointment, job, daskd string) {
	began, settings, q := time.Now(), a.Cluster.OnBatch(), c.queue(&a.Cluster)
	walltime := settings.HeadJob.Walltime.Value()
	var waited time.Duration
	// If the system does not say, the job has what it asked for.
	own, _ := c.submissions(func(s *submission) bool { return s.Name == job })
	if sightings, _ := q.look(ctx, own); len(sightings[job].jobs) > 0 {
		waited = began.Sub(own[0].Submitted)
		walltime = endOfWalltime(began.Add(walltime), began, sightings[job].jobs[0].Left).Sub(began)
	}
	ends := began.Add(walltime)
	ctx, cancel := context.WithDeadline(ctx, ends.Add(-min(walltime/10, longestHandOver)))
	defer cancel()

	var successor *submission
	lead := min(max(2*waited, walltime/4), walltime/2)
	for pause := time.Until(ends.Add(-lead)); wait.For(ctx, pause); pause = max(settings.StatusInterval.Value(), lead/20) {
		var err error
		if successor != nil {
			err = c.headJobFault(ctx, q, successor)
		} else if err = c.endJobs(ctx, func(s *submission) bool { return s.isHead() && s.Name != job }); err == nil {
			// Those were its predecessor's, and that of an earlier try.
			if successor, err = c.submitHead(ctx, a, daskd); err == nil {
				logger.Info("queued the next head's job", "walltime_left", time.Until(ends).Round(time.Second))
			}
		}
		if err != nil && ctx.Err() == nil {
			successor, err = nil, fmt.Errorf("the head's job ends at %s, and has no successor: %w", ends.Format(time.RFC3339), err)
			logger.Error(err.Error())
		}
		if ctx.Err() != nil {
			err = nil
		}
		_ = c.noteSuccession(err) // the head reports a state_dir that fails
	}
}

func (c *Cluster) successionFile() string { return c.Path(folder.HeadDir, "succession") }

// noteSuccession leaves a fault, or none, for the head to report.
func (c *Cluster) noteSuccession(fault error) error {
	if fault == nil {
		return os.RemoveAll(c.successionFile())
	}
	return os.WriteFile(c.successionFile(), []byte(fault.Error()), 0o600)
}

func (c *Cluster) successionFault() error {
	if text, _ := os.ReadFile(c.successionFile()); len(text) > 0 {
		return errors.New(string(text))
	}
	return nil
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
