//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// commandTimeout is under the time that a site gives its agent, so that the command gets the blame.
	commandTimeout = 45 * time.Second
	// listingPatience is how long a submission may take to show up, as behind a wrapper that caches.
	listingPatience = 30 * time.Second
)

// queue is the batch system, as one cluster reaches it.
type queue struct {
	dialect  dialect.Dialect
	commands map[string][]string
	// begun reports whether a script of a submission has run.
	begun func(*submission) bool
}

func (c *Cluster) queue(cluster *spec.Cluster) queue {
	return queue{c.dialect, cluster.OnBatch().Commands, c.hasBegun}
}

// appointedQueue has the commands of the last head, or with none, the system's own.
func (c *Cluster) appointedQueue() queue {
	last, _ := c.appointment()
	return c.queue(&last.Cluster)
}

func (q queue) run(ctx context.Context, program string, args ...string) (dialect.Result, error) {
	return q.runAs(ctx, q.commands[program], program, args)
}

// runAs runs a command in the place of one of the system's programs, or with none, that program.
func (q queue) runAs(ctx context.Context, command []string, program string, args []string) (dialect.Result, error) {
	if len(command) == 0 {
		command = []string{program}
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], args)...)
	cmd.Dir, _ = os.UserHomeDir()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	// What a wrapper has started must not submit after all.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	hidden := append([]string{"DASKD_"}, q.dialect.Syntax().Hidden...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(q.dialect.Syntax().Site, name) &&
			slices.ContainsFunc(hidden, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}), "LC_ALL=C")

	err := cmd.Run()
	result := dialect.Result{Program: command[0], Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		host, _ := os.Hostname()
		return result, dialect.Refusal{
			Message: fmt.Sprintf("%s cannot be run on %s: %v", command[0], host, err),
			Mend:    "Put it on the PATH of your login shell, or give its whole path in the cluster's batch.commands.",
		}
	case result.Code < 0 && ctx.Err() != nil:
		return result, fmt.Errorf("%s gave no answer: %w", command[0], ctx.Err())
	case result.Code < 0:
		return result, fmt.Errorf("%s: %w", command[0], err)
	}
	return result, nil
}

func refused(refusal dialect.Refusal) *spec.Problem {
	return &spec.Problem{Code: spec.LaunchRefused, Message: refusal.Message, Mend: refusal.Mend}
}

// check returns the problem of a job that is certain to break a limit. Limits
// that cannot be read hold nothing up, since the system has the last word.
func (q queue) check(ctx context.Context, job jobscript.Job) *spec.Problem {
	if !job.IsPlain() {
		return nil
	}
	if refusal, ok := errors.AsType[dialect.Refusal](q.dialect.Check(ctx, q.run, job.Request)); ok && !refusal.Assumed {
		return refused(refusal)
	}
	return nil
}

// submit hands a job to the system. A Refusal names the limit that may be behind it.
func (q queue) submit(ctx context.Context, job jobscript.Job, s dialect.Submission) (id string, err error) {
	id, err = q.dialect.Submit(ctx, func(ctx context.Context, program string, args ...string) (dialect.Result, error) {
		if own := job.Settings.SubmitCommand; len(own) > 0 && program == q.dialect.Syntax().Programs[0] {
			return q.runAs(ctx, own, program, args)
		}
		return q.run(ctx, program, args...)
	}, s)
	if refusal, ok := errors.AsType[dialect.Refusal](err); ok && !refusal.Full {
		limit, broken := errors.AsType[dialect.Refusal](q.dialect.Check(ctx, q.run, job.Request))
		if broken && limit.Message != refusal.Message {
			refusal.Message += "; the cause may be that " + limit.Message
		}
		return "", refusal
	}
	return id, err
}

var stateWords = map[dialect.State]string{
	dialect.Waiting: "waits", dialect.Held: "is held", dialect.Impossible: "can never run",
	dialect.Running: "has started", dialect.Ending: "is ending", dialect.Ended: "ended",
}

func describe(job dialect.Job) string {
	return strings.TrimSuffix(fmt.Sprintf("job %s %s: %s", job.ID, stateWords[job.State], job.Reason), ": ")
}

// sighting is what the system says of one submission. With no jobs and not gone, it has said nothing.
type sighting struct {
	jobs []dialect.Job
	gone bool
}

// over reports whether no job of the submission waits or runs any more.
func (s sighting) over() bool {
	return s.gone || len(s.jobs) > 0 && !slices.ContainsFunc(s.jobs, func(job dialect.Job) bool { return job.State != dialect.Ended })
}

// look asks after some submissions with one status query. To be left out of
// the answer is not to be gone: the system must say so of the job itself.
func (q queue) look(ctx context.Context, submissions []*submission) (map[string]sighting, error) {
	if len(submissions) == 0 {
		return nil, nil
	}
	asked, sightings := time.Now(), map[string]sighting{}
	list := func(refs []dialect.Ref) error {
		jobs, err := q.dialect.Status(ctx, q.run, refs)
		for _, job := range jobs {
			sightings[job.Name] = sighting{jobs: append(sightings[job.Name].jobs, job)}
		}
		return err
	}
	var all, doubtful []dialect.Ref
	for _, s := range submissions {
		all = append(all, dialect.Ref{Name: s.Name, ID: s.ID})
	}
	err := list(all)
	// An id that was never listed may have come from a banner, and its absence means nothing.
	for _, s := range submissions {
		if len(sightings[s.Name].jobs) == 0 && s.ID != "" && !s.Listed {
			doubtful = append(doubtful, dialect.Ref{Name: s.Name})
		}
	}
	if err == nil && len(doubtful) > 0 {
		err = list(doubtful)
	}
	if err != nil {
		return nil, err
	}

	var missing []string
	for _, s := range submissions {
		if len(sightings[s.Name].jobs) == 0 && s.ID != "" {
			missing = append(missing, s.ID)
		}
	}
	var gone []string
	if len(missing) > 0 {
		if gone, err = q.dialect.Gone(ctx, q.run, missing); err != nil {
			return nil, err
		}
	}
	for _, s := range submissions {
		if len(sightings[s.Name].jobs) == 0 {
			overdue := asked.Sub(s.Submitted) > listingPatience
			sightings[s.Name] = sighting{gone: s.ID == "" && overdue || slices.Contains(gone, s.ID) && (s.Listed || overdue || q.begun(s))}
		}
	}
	return sightings, nil
}
