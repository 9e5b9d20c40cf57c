// Package head is `daskd head`: it runs a scheduler, feeds the control loop,
// carries out its decisions and serves the control API.
//
// A head has no orderly shutdown to get wrong. It may be killed at any point;
// the next one reads the stored specs and adopts the replicas that it finds.
package head

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/dashboard"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	// abandonAfter is how long a cluster that no Terraform state knows of waits to be adopted.
	abandonAfter = 20 * time.Second
	// schedulerStartTimeout allows for importing Dask from a slow shared disk.
	schedulerStartTimeout = 10 * time.Minute
)

// ErrAbandoned means that the cluster is gone, or that its create never
// finished. The caller should remove what is left of it.
var ErrAbandoned = errors.New("the cluster is abandoned")

// StartError is a failure that starting again would only repeat.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// Config is what a backend gives a head.
type Config struct {
	Store          backend.Store
	Seat           backend.Seat
	Launcher       backend.Launcher
	StartScheduler engine.StartScheduler
	Logger         hclog.Logger
	// HasWalltimes means that the backend ends each replica after its pool's walltime.
	HasWalltimes bool
	// LastEnd is why the scheduler before this one ended, if that is known.
	LastEnd *spec.Problem
	// Outdated, if set, returns any reason of the backend's own why only a new head will do.
	Outdated func() []spec.Problem
}

// head belongs to the goroutine of Run. The API reaches it only through
// roster, board, recorder, keys and refresh.
type head struct {
	Config
	// cluster is the spec that this head started with, and follows to its end.
	cluster    spec.Cluster
	scheduler  engine.Scheduler
	controller *control.Controller
	specs      specs
	memory     memory
	load       control.Load
	listed     []backend.Replica
	sent       sent
	history    history
	creating   spec.BeatWatch
	// outdated is a problem that lasts as long as this head.
	outdated []spec.Problem
	// outages are the backend calls that fail at present, by what they are for.
	outages map[string]*outage

	keys     *keys
	roster   *roster
	board    *board
	recorder *dashboard.Recorder
	// refresh takes a channel to close once the status follows the stored specs.
	refresh chan chan struct{}
}

// Run serves one cluster until ctx ends or the head cannot go on.
func Run(ctx context.Context, config Config) error {
	h := &head{Config: config, outages: map[string]*outage{}, board: newBoard(), recorder: dashboard.NewRecorder(time.Now), refresh: make(chan chan struct{})}
	h.specs.hasWalltimes = config.HasWalltimes
	if err := h.start(ctx); err != nil {
		return StartError{err}
	}
	defer h.scheduler.Close()

	h.relist(ctx)
	h.step(ctx)
	server, err := h.serve()
	if err != nil {
		return StartError{err}
	}
	defer server.Close()
	return h.loop(ctx)
}

func (h *head) start(ctx context.Context) error {
	stored, err := backend.LoadSpecs(ctx, h.Store)
	if err != nil {
		return err
	}
	if stored.Cluster.Spec == nil {
		return *cmp.Or(stored.Cluster.Damage, new(missingClusterSpec(h.Store)))
	}
	h.cluster = *stored.Cluster.Spec
	h.specs.update(stored, h.Store, &h.cluster)
	h.memory = loadMemory(stored.Head, h.Logger)
	if h.keys, err = loadKeys(ctx, h.Store, &h.cluster); err != nil {
		return err
	}
	credentials, err := h.keys.issueForScheduler()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, schedulerStartTimeout)
	defer cancel()
	addresses := h.Seat.Addresses()
	fixedPort := cmp.Or(h.cluster.SchedulerPort, addresses.SchedulerPort)
	h.scheduler, err = h.StartScheduler(ctx, engine.SchedulerConfig{
		Engine: h.cluster.Engine, Software: h.cluster.Over(spec.Software{}), Hosts: addresses.Hosts, Credentials: credentials,
		Port: cmp.Or(fixedPort, h.memory.Port), PortIsFixed: fixedPort != 0, Watch: h.recorder.TakeActivity,
	})
	if err != nil {
		return err
	}
	info := h.scheduler.Info()
	h.memory.Port, h.keys.clientAddress = info.Port, info.Address
	if addresses.ClientHost != "" {
		h.keys.clientAddress = "tls://" + net.JoinHostPort(addresses.ClientHost, strconv.Itoa(info.Port))
	}
	if err := h.keys.renew(ctx, h.scheduler, h.cluster.CertificateLifetime.Value(), false); err != nil {
		h.scheduler.Close()
		return err
	}

	epoch := strings.ToLower(rand.Text())
	h.controller = control.New(h.memory.Pools, epoch[:4])
	h.roster = newRoster(epoch)
	h.noteUnplannedRestart()
	h.Logger.Info("started", "cluster", h.cluster.Name, "scheduler", info.Address, "versions", info.Versions.String())
	return nil
}

// poll renews what is due, and with reread first reads the store again.
func (h *head) poll(ctx context.Context, reread bool) error {
	if reread {
		stored, err := backend.LoadSpecs(ctx, h.Store)
		if h.attempt("reading the specs", err) {
			h.specs.update(stored, h.Store, &h.cluster)
			h.memory.record = stored.Head
		}
	}
	if leased, err := h.Seat.Leased(); h.attempt("checking the lease", err) && !leased {
		if h.specs.empty {
			return fmt.Errorf("%w: its records are gone", ErrAbandoned)
		}
		return errors.New("the cluster's lease is lost")
	}
	if h.creating.Lapsed(h.specs.cluster.CreateBeat, time.Now(), abandonAfter) && len(h.specs.pools) == 0 && len(h.outages) == 0 {
		return fmt.Errorf("%w: its create was cut short, and no other came", ErrAbandoned)
	}
	h.attempt("renewing certificates", h.keys.renew(ctx, h.scheduler, h.specs.cluster.CertificateLifetime.Value(), reread))
	if poller, polls := h.Launcher.(backend.Poller); polls {
		h.attempt("working with the backend", poller.Outage())
	}
	if h.outages[listing] != nil {
		h.relist(ctx)
	}
	return nil
}
