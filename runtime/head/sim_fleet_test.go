//go:build unix

package head_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

// startGap has replicas come one by one at any size, as from a backend, so that each is news of its own.
const startGap = 10 * time.Millisecond

// fleet runs a launcher's replicas as goroutines. They are real, and their workers simulated.
type fleet struct {
	dialHead func(context.Context) (net.Conn, error)
	running  atomic.Int64

	mu      sync.Mutex
	news    *json.Encoder
	workers []*rig.Worker
}

func (f *fleet) serve(ctx context.Context, from io.Reader) {
	// The queue keeps the head from waiting on its pipe.
	queue := make(chan backend.Launch, spec.MaxReplicas)
	go func() {
		for launch := range queue {
			go f.run(ctx, launch)
			time.Sleep(startGap)
		}
	}()
	defer close(queue)
	for decoder := json.NewDecoder(from); ; {
		var launches []backend.Launch
		if decoder.Decode(&launches) != nil {
			return
		}
		for _, launch := range launches {
			queue <- launch
		}
	}
}

func (f *fleet) run(ctx context.Context, launch backend.Launch) {
	f.running.Add(1)
	defer f.running.Add(-1)
	f.tell(listed(launch, spec.Running))
	defer f.tell(listed(launch, spec.Ended))
	// The head's status shows any end that it did not ask for.
	_ = replica.Run(ctx, replica.Config{
		Launch: launch, Host: rig.Loopback, DialHead: f.dialHead, Logger: hclog.NewNullLogger(),
		StartWorker: func(config engine.WorkerConfig) (engine.Worker, error) {
			w, err := rig.StartWorker(ctx, config, rig.Faults{})
			if err != nil {
				return nil, err
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			f.workers = append(f.workers, w)
			return w, nil
		},
	})
}

func (f *fleet) tell(r backend.Replica) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.news.Encode(r) // fails only once the head has gone
}

func (f *fleet) counts() (held, finished int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, w := range f.workers {
		ownHeld, ownFinished, _ := w.Counts()
		held, finished = held+ownHeld, finished+ownFinished
	}
	return held, finished
}
