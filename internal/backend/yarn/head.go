package yarn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// trialPatience is how long a trial may wait for a place, which the head that it is to replace may be holding.
const trialPatience = 15 * time.Second

// StartHead has a master that suits the spec start its head again, which keeps the containers.
func (s *site) StartHead(ctx context.Context, cluster *spec.Cluster, runtime backend.Runtime) error {
	dir := s.dir(cluster.Name)
	if err := s.Prepare(ctx, cluster.Name); err != nil {
		return err
	}
	app, appErr := s.application(ctx, s.tag(cluster.Name))
	appointment, err := staging.Appointed.Read(ctx, dir)
	if err := errors.Join(appErr, err); err != nil {
		return err
	}
	fresh := appointment.RenewAt.IsZero() || time.Now().Before(appointment.RenewAt)
	if !app.Alive() || app.ID != appointment.Application || appointment.Revision != cluster.ApplicationRevision() || !fresh {
		return s.replaceApplication(ctx, cluster, runtime)
	}
	appointment.Term = rand.Text()
	if err := staging.Appointed.Write(ctx, dir, appointment); err != nil {
		return err
	}
	// Until then, the old head would answer for the new.
	return wait.Until(ctx, pollInterval, func() (bool, error) {
		announced, err := staging.Announced.Read(ctx, dir)
		if err != nil || announced.Term == appointment.Term {
			return true, err
		}
		app, appErr := s.application(ctx, s.tag(cluster.Name))
		// Another apply may have asked for a later term, which is as good.
		latest, err := staging.Appointed.Read(ctx, dir)
		return app.State != "RUNNING" || announced.Term == latest.Term, errors.Join(appErr, err)
	})
}

func (s *site) replaceApplication(ctx context.Context, cluster *spec.Cluster, runtime backend.Runtime) error {
	dir := s.dir(cluster.Name)
	submission, brief, err := s.prepareSubmission(ctx, cluster, runtime)
	if err != nil {
		return err
	}
	if err := s.kill(ctx, s.tag(cluster.Name)); err != nil {
		return err
	}
	s.awaitSilence(ctx, cluster.Name)
	appointment := staging.Appointment{Application: submission.ID, Revision: cluster.ApplicationRevision(), Term: rand.Text(), RenewAt: brief.RenewAt}
	if err := errors.Join(staging.Announced.Remove(ctx, dir), staging.Appointed.Write(ctx, dir, appointment)); err != nil {
		return err
	}
	submission.Name, submission.Tag = "dask "+cluster.Name, s.tag(cluster.Name)
	if err := s.submit(ctx, submission, brief); err != nil {
		return err
	}
	return dir.KeepOnly(ctx, submission.Files)
}

// awaitSilence waits for the old head to free its ports. Its node hears of the kill at its next heartbeat.
func (s *site) awaitSilence(ctx context.Context, cluster string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = wait.Until(ctx, pollInterval, func() (bool, error) {
		conn, err := s.DialHead(ctx, cluster)
		if err != nil {
			return true, err
		}
		return false, conn.Close()
	})
}

// CheckHead tries the spec in an application of its own, with the queue, files and Python that the head would have.
func (s *site) CheckHead(ctx context.Context, cluster *spec.Cluster) (err error) {
	runtime := s.runtime
	if runtime.Version != cluster.RuntimeVersion {
		runtime = backend.Runtime{Version: cluster.RuntimeVersion}
	}
	submission, brief, err := s.prepareSubmission(ctx, cluster, runtime)
	if err != nil {
		return err
	}
	brief.Trial = new(cluster.Over(spec.Software{}))
	submission.Name, submission.Tag, submission.Attempts = "dask "+cluster.Name+" (trial)", s.trialTag(cluster.Name), 1
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err = errors.Join(err, s.kill(ctx, submission.Tag))
	}()
	if err := s.submit(ctx, submission, brief); err != nil {
		return err
	}
	var app hadoop.Application
	began := time.Now()
	err = wait.Until(ctx, pollInterval, func() (done bool, err error) {
		if app, err = s.application(ctx, submission.Tag); err != nil || !app.Alive() {
			return true, err
		}
		masters, err := s.yarn.Masters(ctx, app.ID)
		return len(masters) == 0 && time.Since(began) > trialPatience, err
	})
	if err != nil || app.Alive() || app.FinalStatus == "SUCCEEDED" {
		return err
	}
	problem := s.death(ctx, app)
	problem.Message = fmt.Sprintf("a trial of the new settings failed, so nothing was changed: %s", problem.Message)
	return problem.Rated(spec.Failure)
}
