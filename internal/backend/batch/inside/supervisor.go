//go:build unix

package inside

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// appointmentPatience covers the end of the head before, which a job's start sets going.
const appointmentPatience = 3 * time.Minute

var errSuperseded = errors.New("another head was appointed, or none")

// KeepHead takes the lease and supervises a head, for as long as its
// appointment lasts. job names its own submission, if it runs in one.
func (c *Cluster) KeepHead(ctx context.Context, logger hclog.Logger, id, job string) error {
	a, err := c.awaitAppointment(ctx, id, job)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for wait.For(ctx, beatInterval/2) {
			if c.superseded(id) {
				end(errSuperseded)
			}
		}
	}()
	if job != "" {
		go func() {
			c.relay(ctx, logger, a, job, os.Args[0])
			end(errors.New("the job's walltime is nearly over"))
		}()
	}

	mine, err := c.takeLease(ctx)
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	_ = c.noteSuccession(nil) // that was about this job
	beating := make(chan struct{})
	go func() {
		defer close(beating)
		c.beat(ctx, mine, end)
	}()
	at := c.place(&a.Cluster, os.Args[0])
	err = c.Supervise(ctx, logger, mine.owner(), func() *exec.Cmd {
		cmd := exec.CommandContext(ctx, "bash", "-l", c.prologueFile(), at.Daskd, "head", "--batch", at.Argument(), "--token", mine.Token)
		cmd.Env = append(os.Environ(), c.Mark(mine.owner()))
		return cmd
	})
	end(nil)
	<-beating
	return errors.Join(err, c.resign(context.WithoutCancel(ctx), mine))
}

func (c *Cluster) awaitAppointment(ctx context.Context, id, job string) (a appointment, err error) {
	patience := time.Duration(0)
	if job != "" {
		if err := os.Mkdir(c.submissionStarted(job), 0o700); err != nil {
			return a, err
		}
		patience = appointmentPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if wait.Until(ctx, beatInterval/10, func() (bool, error) {
		a, err = c.appointment()
		return a.ID == id, nil
	}) != nil {
		return a, errors.Join(errSuperseded, err)
	}
	return a, nil
}

// owner marks the processes of one supervisor's heads apart from any other's on the same node.
func (l lease) owner() string { return folder.HeadOwner + l.Token }

func (c *Cluster) beat(ctx context.Context, mine lease, end context.CancelCauseFunc) {
	for wait.For(ctx, beatInterval) {
		// With the folder gone there is no lease at all, and the head has that to clean up.
		if held, err := c.touchLease(mine.Token, time.Now()); !held && err == nil && !c.isDeleted() {
			end(errors.New("the cluster's lease is lost"))
		}
	}
}

func (c *Cluster) isDeleted() bool {
	_, err := os.Stat(c.Path(filestore.SpecsDir))
	return errors.Is(err, fs.ErrNotExist) && c.checkStateDir() == nil
}

// resign lets the next supervisor start at once. Of a cluster that its head abandoned, it removes the rest.
func (c *Cluster) resign(ctx context.Context, mine lease) error {
	if c.isDeleted() {
		// NFS keeps this program and its log for as long as this process has them.
		return syscall.Exec("/bin/bash", []string{"bash", "-c", "exec >/dev/null 2>&1\n" + jobscript.Removal}, append(os.Environ(), "cluster="+c.Path()))
	}
	if err := c.KillOwner(ctx, mine.owner()); err != nil {
		return err
	}
	_, err := c.touchLease(mine.Token, released)
	return err
}
