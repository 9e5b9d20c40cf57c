//go:build unix

package inside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// supervisorOwner marks a supervisor on a login node apart from its head, which it must be able to kill.
const supervisorOwner = "supervisor"

// appointment says which supervisors may keep a head. Any other ends itself,
// which is how a head on another login node is stopped.
type appointment struct {
	ID      string       `json:"id"`
	Cluster spec.Cluster `json:"cluster"`
}

func (c *Cluster) appointmentFile() string { return c.Path(folder.HeadDir, "appointment.json") }
func (c *Cluster) prologueFile() string    { return c.Path(folder.HeadDir, "prologue.sh") }

func (c *Cluster) appointment() (appointment, error) {
	return folder.ReadJSON[appointment](c.appointmentFile())
}

// superseded is false while the appointment cannot be read: a head outlasts an outage.
func (c *Cluster) superseded(id string) bool {
	current, err := c.appointment()
	return err == nil && current.ID != id
}

// dismiss returns once no head lives, or another has been appointed. It spares one submission, if named.
func (c *Cluster) dismiss(ctx context.Context, settings spec.Cluster, spared string) error {
	nobody := appointment{ID: rand.Text(), Cluster: settings}
	if err := folder.WriteJSON(c.appointmentFile(), nobody); err != nil {
		return err
	}
	if err := c.Kill(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	if err := c.endJobs(ctx, func(s *submission) bool { return s.isHead() && s.Name != spared }); err != nil {
		return err
	}
	err := wait.Until(ctx, 50*time.Millisecond, func() (bool, error) {
		_, lives, err := c.holder(ctx)
		return !lives || c.superseded(nobody.ID), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the head to end: %w", err)
	}
	return nil
}

// StartHead replaces any head, on whichever node it runs. Replicas stay.
func (c *Cluster) StartHead(ctx context.Context, cluster *spec.Cluster) error {
	daskd, err := c.currentDaskd()
	if err := errors.Join(err, c.Prepare()); err != nil {
		return err
	}
	next, at := appointment{ID: rand.Text(), Cluster: *cluster}, c.place(cluster, daskd)
	var job string
	if cluster.OnBatch().HeadJob != nil {
		if job, err = c.nominate(ctx, next, daskd); err != nil {
			return err
		}
		defer c.headJob.forget()
	}
	if err := c.dismiss(ctx, *cluster, job); err != nil {
		return err
	}
	err = errors.Join(c.ForgetHead(), c.noteSuccession(nil), os.WriteFile(c.prologueFile(), []byte(jobscript.Prologue(at, os.Getenv)), 0o600))
	if err == nil {
		err = folder.WriteJSON(c.appointmentFile(), next)
	}
	if err != nil || job != "" {
		return err
	}
	return c.startSupervisor(ctx, supervisorCommand(at, next))
}

// startSupervisor returns once it has the lease, or has ended.
func (c *Cluster) startSupervisor(ctx context.Context, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = os.Environ()
	if err := c.Detach(cmd, supervisorOwner, c.HeadLog()); err != nil {
		return fmt.Errorf("starting the head: %w", err)
	}
	running, ended := context.WithCancel(ctx)
	go func() {
		defer ended()
		_ = cmd.Wait() // Head tells of its end
	}()
	_ = wait.Until(running, 10*time.Millisecond, func() (bool, error) {
		l, _ := c.readLease()
		return l.Machine == thisMachine() && l.Pid == cmd.Process.Pid, nil
	})
	return ctx.Err()
}

func supervisorCommand(at jobscript.Place, a appointment) []string {
	return []string{at.Daskd, "head", "--supervise", "--batch", at.Argument(), "--token", a.ID}
}

// Head is the same from each login node. It asks the batch system only after a head's job that shows no life.
func (c *Cluster) Head(ctx context.Context) (backend.Head, error) {
	if failure := c.Failure(); failure != nil {
		return backend.Head{Cause: *failure}, nil //nolint:nilerr // That is the answer, and no failure to get one.
	}
	if lives, err := c.headLives(ctx); lives || err != nil {
		return backend.Head{Alive: lives}, err
	}
	return c.headJob.look(ctx, c)
}

func (c *Cluster) headLives(ctx context.Context) (bool, error) {
	last, lives, err := c.holder(ctx)
	return lives || err == nil && c.outlivesItsBeat(ctx, last), err
}
