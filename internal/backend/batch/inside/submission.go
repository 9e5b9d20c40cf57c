//go:build unix

package inside

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// jobsDir has a folder for each submission, with its record, its script and the system's own output.
const jobsDir = "jobs"

const (
	recordFile = "submission.json"
	// recancelAfter is how long a job gets to follow a cancel, or its replica's end, before the next cancel.
	recancelAfter = 10 * time.Second
	maxEndPause   = 5 * time.Second
)

// submission is one job or array. Its record is written before it is submitted,
// under a name that nothing else has, so no crash leaves a job that cannot be found.
type submission struct {
	Name string `json:"name"`
	// ID is what the submit command printed, until the system has Listed the name with one.
	ID     string `json:"id,omitempty"`
	Listed bool   `json:"listed,omitempty"`
	// Pool is empty for a head's job.
	Pool string `json:"pool,omitempty"`
	// Replicas are those of the array's tasks, in order.
	Replicas []string `json:"replicas,omitempty"`
	// Submitted is when the submit command ended, or until then, began.
	Submitted time.Time `json:"submitted"`
}

func (c *Cluster) newSubmission(pool string) *submission {
	name := strings.Join([]string{"dask", filepath.Base(c.Path()), cmp.Or(pool, "head"), strings.ToLower(rand.Text()[:8])}, "-")
	return &submission{Name: name, Pool: pool, Submitted: time.Now()}
}

func (s *submission) isHead() bool { return s.Pool == "" }

// replicaStarted is what a replica's script makes first.
func (c *Cluster) replicaStarted(name string) string {
	return c.Path(folder.ReplicasDir, name, jobscript.Started)
}

// submissionStarted is made by the supervisor in a head's job, or for a replica whose own mark goes.
func (c *Cluster) submissionStarted(job string) string {
	return c.Path(jobsDir, job, jobscript.Started)
}

func (c *Cluster) hasBegun(s *submission) bool {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	return exists(c.submissionStarted(s.Name)) || slices.ContainsFunc(s.Replicas, func(name string) bool { return exists(c.replicaStarted(name)) })
}

// unlisted words a job that exists by its id, and that no list has by its name.
func (s *submission) unlisted() string {
	return fmt.Sprintf("the batch system does not list job %s under the name %s, so it cannot be followed; does the site rename jobs?", s.ID, s.Name)
}

// learn takes the id from the system's own list, and reports whether that is news.
func (s *submission) learn(seen sighting) bool {
	if len(seen.jobs) == 0 || s.Listed && s.ID == seen.jobs[0].Submission {
		return false
	}
	s.ID, s.Listed = seen.jobs[0].Submission, true
	return true
}

func (c *Cluster) record(s *submission) error {
	return folder.WriteJSON(c.Path(jobsDir, s.Name, recordFile), s)
}

func (c *Cluster) discard(s *submission) error { return os.RemoveAll(c.Path(jobsDir, s.Name)) }

// submit records a submission and makes it. After a Refusal there is no job and no record.
func (c *Cluster) submit(ctx context.Context, q queue, job jobscript.Job, s *submission, script string) error {
	dir := c.Path(jobsDir, s.Name)
	scriptPath := filepath.Join(dir, "job.sh")
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = errors.Join(os.WriteFile(scriptPath, []byte(script), 0o700), c.record(s))
	}
	if err != nil {
		return errors.Join(err, c.discard(s))
	}
	s.ID, err = q.submit(ctx, job, dialect.Submission{Name: s.Name, Count: max(1, len(s.Replicas)), Script: scriptPath, Output: dir})
	if _, refused := errors.AsType[dialect.Refusal](err); refused {
		_ = c.discard(s) // one that is left is found to have no job
	} else {
		s.Submitted = time.Now()
		_ = c.record(s) // the name finds the job all the same
	}
	return err
}

// submissions reads the records that match.
func (c *Cluster) submissions(match func(*submission) bool) (found []*submission, err error) {
	entries, err := os.ReadDir(c.Path(jobsDir))
	if err != nil {
		return nil, folder.IgnoreAbsent(err)
	}
	for _, entry := range entries {
		path := c.Path(jobsDir, entry.Name(), recordFile)
		s, err := folder.ReadJSON[submission](path)
		switch {
		case !entry.IsDir() || errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w; cancel any job named %s, and delete that folder", path, err, entry.Name())
		case match(&s):
			found = append(found, &s)
		}
	}
	return found, nil
}

// systemOutput is what the batch system itself wrote of one task, as when it ran out of memory.
func (c *Cluster) systemOutput(s *submission, index int) string {
	return folder.LastLines(c.Path(jobsDir, s.Name, fmt.Sprint(s.Name, ".", index)))
}

// endJobs cancels the submissions that match, and waits until the system has let go of them.
func (c *Cluster) endJobs(ctx context.Context, match func(*submission) bool) error {
	left, err := c.submissions(match)
	if err != nil {
		return err
	}
	return c.endSubmissions(ctx, c.appointedQueue(), left)
}

func (c *Cluster) endSubmissions(ctx context.Context, q queue, left []*submission) error {
	began, cancelled := time.Now(), map[string]time.Time{}
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, maxEndPause) {
		sightings, err := q.look(ctx, left)
		// A node that cannot clean up keeps a job that is ending for as long as that lasts.
		waitsForEnding := time.Since(began) < c.dialect.Syntax().Grace+recancelAfter
		var live []dialect.Job
		left = slices.DeleteFunc(left, func(s *submission) bool {
			seen := sightings[s.Name]
			jobs := slices.DeleteFunc(slices.Clone(seen.jobs), func(job dialect.Job) bool { return job.State >= dialect.Ending })
			s.learn(seen)
			if seen.over() || len(seen.jobs) > 0 && len(jobs) == 0 && !waitsForEnding {
				_ = c.discard(s) // one that is left is found to have no job
				return true
			}
			if time.Since(cancelled[s.Name]) > recancelAfter && len(jobs) > 0 {
				live, cancelled[s.Name] = append(live, jobs...), time.Now()
			}
			return false
		})
		if len(live) > 0 {
			err = c.dialect.Cancel(ctx, q.run, live)
		}
		if len(left) == 0 || err != nil && ctx.Err() == nil {
			return err
		}
		if !wait.For(ctx, pause) {
			if s := left[0]; !s.Listed {
				return fmt.Errorf("%s Cancel it yourself, and try again", s.unlisted())
			}
			return fmt.Errorf("waiting for the end of job %s: %w", left[0].ID, ctx.Err())
		}
	}
}
