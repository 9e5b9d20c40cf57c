// Package backend is the seam between this project and the systems that run
// replicas. A backend translates and decides nothing.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Errors that callers tell apart. Any other error is an outage, and must never
// be taken for a deletion.
var (
	ErrNotFound  = errors.New("not found")
	ErrForbidden = errors.New("a right is missing")
	ErrConflict  = errors.New("it was changed by someone else at the same time")
)

// Record is one stored document.
type Record struct {
	Data    []byte
	Version string
}

// Store holds the records and secrets of one cluster. Reads write nothing.
type Store interface {
	// List returns all records by key in one call, and none if the cluster is absent.
	List(ctx context.Context) (map[string]Record, error)
	// Put and Delete return ErrConflict unless the record is at the given
	// version. The version of an absent record is "". Put returns the new one.
	Put(ctx context.Context, key string, data []byte, version string) (string, error)
	Delete(ctx context.Context, key, version string) error
	Secret(ctx context.Context, name string) ([]byte, error)
	PutSecret(ctx context.Context, name string, data []byte) error
	// Locate tells a person where a record is.
	Locate(key string) string
}

// Site is a backend as the provider and daskctl see it, from outside.
type Site interface {
	// URL starts the id of each object on this backend.
	URL() string
	Store(cluster string) Store
	// Prepare makes the place for a cluster's records, if it is not there.
	Prepare(ctx context.Context, cluster string) error

	Head(ctx context.Context, cluster string) (Head, error)
	// StartHead replaces any head that runs. Replicas stay.
	StartHead(ctx context.Context, cluster *spec.Cluster, runtime Runtime) error
	// DialHead connects to the control API.
	DialHead(ctx context.Context, cluster string) (net.Conn, error)

	// Logs copies logs to w. It needs no head.
	Logs(ctx context.Context, id spec.ID, query LogQuery, w io.Writer) error
	// Sweep ends a pool's replicas without the head's help.
	Sweep(ctx context.Context, cluster, pool string) error
	// Destroy ends and removes all that belongs to a cluster.
	Destroy(ctx context.Context, cluster string) error
}

// Prober is a Site that can try an interpreter without starting a replica.
type Prober interface {
	// Probe returns a spec.Problem as its error if Dask cannot run in software,
	// or with scheduler, if a scheduler cannot be made there.
	Probe(ctx context.Context, cluster string, software spec.Software, scheduler bool) (spec.Versions, error)
}

// HeadChecker is a Site that can judge a head without starting one.
type HeadChecker interface {
	// CheckHead returns the backend's refusal of a head with this spec.
	CheckHead(ctx context.Context, cluster *spec.Cluster) error
}

// PoolChecker is a Site that can judge a pool without starting a replica.
type PoolChecker interface {
	// CheckPool returns the backend's refusal of a replica with this spec.
	CheckPool(ctx context.Context, cluster string, pool *spec.Pool) error
}

// Outfitter is a Site on which specs need objects of their own beside the
// head and the replicas, such as Services and node pools.
type Outfitter interface {
	// Outfit and OutfitPool make them as a spec says. They change nothing that is right.
	Outfit(ctx context.Context, cluster *spec.Cluster) error
	OutfitPool(ctx context.Context, cluster string, pool *spec.Pool) error
	// TidyPool removes what only the pool's earlier specs needed.
	TidyPool(ctx context.Context, cluster string, pool *spec.Pool) error
	// Inspect returns a problem for each that is missing or changed.
	Inspect(ctx context.Context, cluster *spec.Cluster, pools []*spec.Pool) ([]spec.Problem, error)
	// OutsideAddress is where a client outside the backend finds the scheduler.
	// It is empty if there is to be none, and a spec.Problem while there is none yet.
	OutsideAddress(ctx context.Context, cluster *spec.Cluster) (string, error)
}

// Shipper is a Site that sends a cluster's files to where it runs.
type Shipper interface {
	// FilesDigest reads the files, and returns what belongs in that field of the spec.
	FilesDigest(ctx context.Context, cluster *spec.Cluster) (string, error)
}

// Tunneler is a Site whose users may have no route of their own to the cluster.
type Tunneler interface {
	DialScheduler(ctx context.Context, cluster string) (net.Conn, error)
}

// Watcher is a Store that signals changes, so that the head need not poll it.
type Watcher interface {
	Changed() <-chan struct{}
}

// Head is the backend's word on a cluster's head.
type Head struct {
	// Alive includes a head that is starting, or that its supervisor is restarting.
	Alive bool
	// Pending means alive, but waiting for a place to run.
	Pending bool
	// Cause is why a dead head ended, as far as it is known, or why it is pending.
	Cause spec.Problem
}

// Runtime names the daskd that a head runs.
type Runtime struct {
	Version string
	// Dir holds its binaries, named daskd_OS_ARCH. It is empty for a version
	// that an earlier provider delivered.
	Dir string
}

// Path is that of daskd for one platform.
func (r Runtime) Path(system, architecture string) string {
	return filepath.Join(r.Dir, fmt.Sprintf("daskd_%s_%s", system, architecture))
}

// Binary is its content.
func (r Runtime) Binary(system, architecture string) ([]byte, error) {
	binary, err := os.ReadFile(r.Path(system, architecture))
	if err != nil {
		return nil, fmt.Errorf("the provider's package is incomplete; install it again: %w", err)
	}
	return binary, nil
}

// LogQuery selects the head's log for a cluster's id, and its replicas' for a pool's.
type LogQuery struct {
	Replica string
	// Tail is how many lines of each log to start with; 0 means all.
	Tail   int
	Follow bool
}

// Seat is a backend as the head sees its own place in it.
type Seat interface {
	Addresses() Addresses
	// Announce tells replicas and sites where the control API is.
	Announce(address string) error
	// Leased reports whether this head may still act for its cluster.
	Leased() (bool, error)
}

// Addresses say where a head listens.
type Addresses struct {
	// Control is a host and port, which may be 0 for any.
	Control string
	// The scheduler listens on each of Hosts, and workers reach it by the first.
	Hosts []string
	// SchedulerPort is the default. With 0 the scheduler takes a free port.
	SchedulerPort int
	// ClientHost, if set, is a name for clients that outlasts this head.
	ClientHost string
}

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
