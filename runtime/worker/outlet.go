//go:build unix

package worker

import (
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// outlet is what waits to go to one peer. It is under the worker's lock.
type outlet struct {
	wire.Batch
	posted, closed chan struct{}
}

func newOutlet() outlet { return outlet{posted: make(chan struct{}, 1), closed: make(chan struct{})} }

func (o *outlet) post(message any) {
	o.Begin()
	o.Any(message)
}

func (o *outlet) flush() {
	if o.Count > 0 {
		wait.Signal(o.posted)
	}
}

// deliver sends an outlet's batches, until the peer is gone or the last has left after the host's end.
func (w *worker) deliver(o *outlet, conn *wire.Conn) {
	defer close(o.closed)
	var batch wire.Batch
	for last := false; !last; {
		select {
		case <-o.posted:
		case <-w.ctx.Done():
			last = true
		}
		w.mu.Lock()
		batch = o.Take(batch)
		w.mu.Unlock()
		if conn.SendBatch(&batch) != nil {
			return
		}
	}
}
