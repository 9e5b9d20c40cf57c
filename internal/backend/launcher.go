package backend

import (
	"context"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Launcher starts and ends replicas for the head.
type Launcher interface {
	// Start asks for replicas. List shows each from then on; one that was
	// refused shows as ended, with its Failure.
	Start(ctx context.Context, launches []Launch) error
	// List returns all of the cluster's replicas, also those of earlier heads.
	List(ctx context.Context) ([]Replica, error)
	Cancel(ctx context.Context, names []string) error
	// Forget drops ended replicas from the list.
	Forget(ctx context.Context, names []string) error
	// Tail returns the last lines of a live replica's log, or why it cannot.
	Tail(ctx context.Context, name string) string
	// Changed signals that List has news.
	Changed() <-chan struct{}
}

// Poller is a Launcher that must ask its backend for news, and may not ask often.
type Poller interface {
	// Exited says that a replica's process is certainly gone. It is explained if
	// the head asked for that, or has been told why.
	Exited(name string, explained bool)
	// Outage is what fails at present, for which List may be out of date.
	Outage() error
}

// Launch is all that a replica is given. It holds a key, so it must reach the
// replica by a private route.
type Launch struct {
	Name        string       `json:"name"`
	Cluster     spec.Cluster `json:"cluster"`
	Pool        spec.Pool    `json:"pool"`
	Revision    string       `json:"revision"`
	Credentials pki.Bundle   `json:"credentials"`
	// GPUs are the devices that the backend gave it.
	GPUs []string `json:"gpus,omitempty"`
}

// Listing is a launcher's first word on the replica.
func (l Launch) Listing() Replica {
	return Replica{Name: l.Name, Pool: l.Pool.Name, Revision: l.Revision, Processes: l.Pool.Processes}
}

// Replica is the backend's word on one replica.
type Replica struct {
	Name      string
	Pool      string
	Revision  string
	Processes int
	Phase     spec.Phase
	// Reason says why it is queued or slow to start, or how it ended.
	Reason string
	// LogTail is set only once it has ended. So is Failure, unless the backend holds it back.
	LogTail string
	Failure *spec.Problem
	// Killed is why the backend itself ended it, which counts whatever the replica did in its last moments.
	Killed *spec.Problem
	// Evicted means that the backend is ending it. Grace, if known, is how
	// long it has from then, or from a SIGTERM, until it is killed.
	Evicted bool
	Grace   time.Duration
	// Deadline, if set, is when the backend kills it, as at a job's walltime.
	Deadline time.Time
}
