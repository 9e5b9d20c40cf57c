package manage

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// sharedRead lets one read serve all who asked before it began, so none gets an answer older than its question.
// Terraform changes ten resources at a time, and each of them reads the whole cluster.
type sharedRead[T any] struct {
	turn  wait.Turn
	asked atomic.Int64
	// serves is the number of the last question that value and err answer.
	serves int64
	value  T
	err    error
}

func (s *sharedRead[T]) get(ctx context.Context, read func(context.Context) (T, error)) (value T, err error) {
	question := s.asked.Add(1)
	if s.turn.Take(ctx) != nil {
		return value, ctx.Err()
	}
	defer s.turn.Release()
	if question > s.serves {
		serves := s.asked.Load()
		// One caller's timeout is not the others'.
		if value, err = read(ctx); ctx.Err() != nil {
			return value, err
		}
		s.serves, s.value, s.err = serves, value, err
	}
	return s.value, s.err
}

// sharedReads are one cluster's. Nobody may change what they return.
type sharedReads struct {
	records sharedRead[map[string]backend.Record]
	status  sharedRead[*spec.Status]
}

var sharedByID sync.Map

func (c Cluster) shared() *sharedReads {
	fresh := &sharedReads{}
	fresh.records.turn, fresh.status.turn = wait.NewTurn(), wait.NewTurn()
	reads, _ := sharedByID.LoadOrStore(c.ID(), fresh)
	return reads.(*sharedReads)
}

// sharingStore is a store whose listings are shared.
type sharingStore struct {
	backend.Store
	reads *sharedReads
}

func (s sharingStore) List(ctx context.Context) (map[string]backend.Record, error) {
	return s.reads.records.get(ctx, s.Store.List)
}
