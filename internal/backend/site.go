package backend

import (
	"context"
	"io"
	"net"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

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

// Head is the backend's word on a cluster's head.
type Head struct {
	// Alive includes a head that is starting, or that its supervisor is restarting.
	Alive bool
	// Pending means alive, but waiting for a place to run.
	Pending bool
	// Cause is why a dead head ended, as far as it is known, or why it is pending.
	Cause spec.Problem
}

// LogQuery selects the head's log for a cluster's id, and its replicas' for a pool's.
type LogQuery struct {
	Replica string
	// Tail is how many lines of each log to start with; 0 means all.
	Tail   int
	Follow bool
}
