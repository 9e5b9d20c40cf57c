// Package engine is the seam between daskd and whichever scheduler and workers it runs.
package engine

import (
	"context"
	"io"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// Scheduler is all that the head asks of an engine. Drain, Warn and Renew each
// set a wanted state, and never block.
type Scheduler interface {
	Info() Info
	// Loads delivers an observation on each change, and closes when the scheduler ends.
	Loads() <-chan control.Load
	// Err is why Loads closed.
	Err() error
	Drain([]control.Drain)
	Warn(Warnings)
	Renew(pki.Bundle)
	Close()
}

// StartScheduler returns once a scheduler listens.
type StartScheduler func(context.Context, SchedulerConfig) (Scheduler, error)

// SchedulerConfig is what a scheduler starts with.
type SchedulerConfig struct {
	Engine   string
	Software spec.Software
	// It listens on each of Hosts, and its address has the first.
	Hosts []string
	// Port is only a wish, unless it is fixed.
	Port        int
	PortIsFixed bool
	Credentials pki.Bundle
	// Watch, if set, is given each Activity, and may keep it.
	Watch func(Activity) `json:"-"`
}

// Info describes a scheduler that runs.
type Info struct {
	Address  string
	Port     int
	Versions spec.Versions
	// PagesPort is that of Dask's own dashboard on loopback, or 0.
	PagesPort int
}

// Warnings are texts for Python clients, by a key that marks repeats. Problems
// go to clients that have work waiting, and incidents to all.
type Warnings struct {
	Problems, Incidents map[string]string
}

// Worker is all that a replica asks of an engine.
type Worker interface {
	// Registered is closed once the scheduler knows the worker.
	Registered() <-chan struct{}
	// Wait returns when the worker has ended: nil if that was asked for, and otherwise why.
	Wait() *spec.Problem
	// Stop asks the worker to end, and kills it if it does not.
	Stop()
	Renew(pki.Bundle)
	// Tail returns its last lines of output.
	Tail() string
}

// StartWorker returns at once. A worker that cannot start says so through Wait.
type StartWorker func(WorkerConfig) (Worker, error)

// WorkerConfig is what a worker starts with.
type WorkerConfig struct {
	Engine    string
	Name      string
	Pool      string
	Replica   string
	Exclusive bool

	Software     spec.Software
	HeadVersions spec.Versions
	Scheduler    string
	Nanny        string
	Host         string
	// Ports bounds the port on which it listens. The zero value allows any.
	Ports spec.Ports
	// SharesSignals means that the backend sends the signals which announce a
	// replica's end to all of its processes. The worker must outlive them, to be drained.
	SharesSignals bool
	Threads       int
	MemoryLimit   int64
	Resources     map[string]float64
	Credentials   pki.Bundle
	// Identity is the same, and its owner renews it.
	Identity *pki.Identity
	Log      io.Writer
}
