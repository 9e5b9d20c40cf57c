// Package cloud is the seam between the Kubernetes backend and whatever hosts its cluster.
package cloud

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// NodePoolLabel is the key of both the label and the NoSchedule taint on the
// nodes of a pool's own node pool. The value is the node pool's name.
const NodePoolLabel = "dask.terraform.local/node-pool"

// Host is how to reach one Kubernetes cluster. Making one does no I/O.
type Host interface {
	Connect(ctx context.Context) (*Connection, error)
}

// Connection is what a host knows of its cluster.
type Connection struct {
	// Config refreshes its own credentials, also on upgraded connections.
	Config *rest.Config
	// Autopilot places pods itself, and refuses most node affinities.
	Autopilot bool
	// UnreachableHint and PullHint say what to check, if anything, when the API
	// server does not answer and when a node cannot pull an image.
	UnreachableHint, PullHint string
}

// NodePools is a Host that can give a pool nodes of its own, named by
// spec.Pool.NodePool.
type NodePools interface {
	// Ensure makes the pool's node pool as its spec says, if it has one, and
	// waits until that is done. It refuses settings that the cluster cannot honour.
	Ensure(ctx context.Context, namespace, cluster string, pool *spec.Pool) error
	// Drift returns a problem for each pool whose node pool is missing, failed or
	// changed. Its calls do not grow with the number of pools.
	Drift(ctx context.Context, namespace, cluster string, pools []*spec.Pool) ([]spec.Problem, error)
	// Remove deletes our node pools whose names start with prefix, apart from
	// the one named keep, and waits until they are gone.
	Remove(ctx context.Context, prefix, keep string) error
}
