package inside

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
)

// replicaBrief is all that a replica is told. It travels with the container's tokens, so only its owner can read it.
type replicaBrief struct {
	Access staging.Access `json:"access"`
	Launch backend.Launch `json:"launch"`
}

// Replica is one in its container.
type Replica struct {
	Container
	Launch backend.Launch

	dir  *staging.Dir
	head atomic.Value
}

// Join is for the process that a master starts.
func Join(ctx context.Context) (r *Replica, err error) {
	r = &Replica{}
	var brief replicaBrief
	if r.Container, err = enter(ctx, &brief); err != nil {
		return nil, err
	}
	r.Launch = brief.Launch
	// YARN hides the node's other GPUs.
	r.Launch.GPUs = backend.FirstDevices(r.Launch.Pool.GPUs)
	_, r.dir, err = r.connect(brief.Access)
	return r, err
}

// lookupPatience leaves time to try the last address, which is most likely still right, while HDFS hangs.
const lookupPatience = 3 * time.Second

// DialHead connects to the control API, wherever the master's latest attempt runs.
func (r *Replica) DialHead(ctx context.Context) (net.Conn, error) {
	last, known := r.head.Load().(string)
	lookup := ctx
	if known {
		var cancel context.CancelFunc
		lookup, cancel = context.WithTimeout(ctx, lookupPatience)
		defer cancel()
	}
	address, err := r.dir.HeadAddress(lookup)
	switch {
	case err == nil:
		r.head.Store(address)
	case known:
		address = last
	default:
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}
