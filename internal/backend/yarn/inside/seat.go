package inside

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// watchInterval costs the NameNode two calls. HDFS cannot be watched by anyone but its superuser.
const watchInterval = time.Second

// ErrNewTerm ends a head for which the provider wants another.
var ErrNewTerm = errors.New("an apply restarts the head")

// Seat is one head's place in its master, and that head's store.
type Seat struct {
	*staging.Dir
	master    *Master
	term      string
	addresses backend.Addresses
	changed   chan struct{}
	// Vacate ends the context of TakeSeat.
	Vacate context.CancelCauseFunc
}

// TakeSeat returns a context that ends with ErrNewTerm, or with a spec.Problem once the application may no longer act.
func (m *Master) TakeSeat(ctx context.Context) (context.Context, *Seat, error) {
	var appointment staging.Appointment
	var specs *backend.Specs
	err := persist(ctx, "HDFS", func() (err error) {
		if appointment, err = m.appointment(ctx); err == nil {
			specs, err = backend.LoadSpecs(ctx, m.dir)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	var schedulerPort int
	if specs.Cluster.Spec != nil {
		schedulerPort = specs.Cluster.Spec.SchedulerPort
	}
	s := &Seat{Dir: m.dir, master: m, term: appointment.Term, changed: make(chan struct{}, 1)}
	if s.addresses, err = backend.HeadAddresses(m.Host, m.Brief.Settings.PortRange.Value(), m.dir.Path, schedulerPort); err != nil {
		return nil, nil, err
	}
	ctx, s.Vacate = context.WithCancelCause(ctx)
	go func() { s.Vacate(s.watch(ctx)) }()
	return ctx, s, nil
}

// appointment returns a spec.Problem if the application may no longer act. One that was merely deleted changes nothing.
func (m *Master) appointment(ctx context.Context) (staging.Appointment, error) {
	if ends := m.Brief.Ends; !ends.IsZero() && time.Now().After(ends) {
		return staging.Appointment{}, m.tokenEnd(spec.HeadDead, "ended")
	}
	appointment, err := staging.Appointed.Read(ctx, m.dir)
	switch {
	case err != nil || appointment.Application == m.application:
		return appointment, err
	case appointment.Application != "":
		return appointment, spec.Problem{Code: spec.HeadDead, Message: fmt.Sprintf("%s has taken its place", appointment.Application)}
	}
	exists, err := m.dir.Exists(ctx)
	if err == nil && !exists {
		err = spec.Problem{Code: spec.ClusterMissing, Message: m.dir.Path + " is gone from HDFS"}
	}
	return appointment, err
}

func (s *Seat) watch(ctx context.Context) error {
	for last := ""; wait.For(ctx, watchInterval); {
		appointment, err := s.master.appointment(ctx)
		if problem, over := errors.AsType[spec.Problem](err); over {
			return problem
		}
		if appointment.Term != "" && appointment.Term != s.term {
			return ErrNewTerm
		}
		// The head reads the store itself to see an outage.
		if stamp, err := s.Stamp(ctx); stamp != last || err != nil {
			last = stamp
			wait.Signal(s.changed)
		}
	}
	return nil
}

// Changed implements backend.Watcher.
func (s *Seat) Changed() <-chan struct{} { return s.changed }

// Addresses implements backend.Seat.
func (s *Seat) Addresses() backend.Addresses { return s.addresses }

// Announce implements backend.Seat.
func (s *Seat) Announce(address string) error {
	return staging.Announced.Write(context.Background(), s.Dir, staging.Announcement{Term: s.term, Address: address})
}

// Leased implements backend.Seat. A seat that is lost ends its context.
func (*Seat) Leased() (bool, error) { return true, nil }
