//go:build unix

package inside

import (
	"context"
	"crypto/rand"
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
	// ID is empty if there is to be no head.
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

// appoint returns once no earlier head lives.
func (c *Cluster) appoint(ctx context.Context, next appointment) error {
	if err := folder.WriteJSON(c.appointmentFile(), next); err != nil {
		return err
	}
	if err := c.Kill(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	if err := c.endJobs(ctx, (*submission).isHead); err != nil {
		return err
	}
	err := wait.Until(ctx, 50*time.Millisecond, func() (bool, error) {
		_, lives, err := c.holder(ctx)
		return !lives || c.superseded(next.ID), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the head to end: %w", err)
	}
	return nil
}

// StartHead replaces any head, on whichever node it runs. Replicas stay.
func (c *Cluster) StartHead(ctx context.Context, cluster *spec.Cluster) error {
	daskd, err := c.currentDaskd()
	if err == nil {
		err = c.Prepare()
	}
	next, at := appointment{ID: rand.Text(), Cluster: *cluster}, c.place(cluster, daskd)
	if err == nil {
		err = c.appoint(ctx, next)
	}
	if err != nil || c.superseded(next.ID) {
		return err
	}
	if err := c.ForgetHead(); err != nil {
		return err
	}
	if err := os.WriteFile(c.prologueFile(), []byte(jobscript.Prologue(at, os.Getenv("PATH"))), 0o600); err != nil {
		return err
	}
	if cluster.OnBatch().HeadJob != nil {
		c.headJob.forget()
		return c.submitHead(ctx, next, daskd)
	}

	command := supervisorCommand(at, next)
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
		return backend.Head{Cause: *failure}, nil
	}
	last, lives, err := c.holder(ctx)
	if lives || err != nil {
		return backend.Head{Alive: lives}, err
	}
	// A head whose node has only lost sight of state_dir for a while must not be replaced.
	if !last.isOver() && c.answers(ctx) {
		return backend.Head{Alive: true}, nil
	}
	return c.headJob.look(ctx, c)
}

func (c *Cluster) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := c.DialHead(ctx)
	return err == nil && conn.Close() == nil
}
