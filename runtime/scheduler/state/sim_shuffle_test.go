package state

import (
	"errors"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

type role int

const (
	transfer role = iota
	barrier
	output
)

// simShuffle is one run. An output is right only if all transfers were of that run, and it is on its owner.
type simShuffle struct {
	number int64
	owners []string
	shards map[int]uint64
}

var errStaleRun = errors.New("P2PConsistencyError")

// evaluateInShuffle calls the state at once, since nothing orders RPCs against streams.
func (w *simWorker) evaluateInShuffle(r *recipe, inputs []uint64) (value uint64, err error) {
	w.stimulate(func() {
		var run *simShuffle
		if run, err = w.joinShuffle(r); err != nil {
			return
		}
		value = uint64(run.number)
		switch owner := run.owners[r.index%len(run.owners)]; {
		case r.role == transfer:
			run.shards[r.index] = inputs[0]
		case r.role == barrier && slices.ContainsFunc(inputs, func(number uint64) bool { return number != value }):
			err = errors.Join(errStaleRun, w.s.RestartShuffle(r.shuffle, run.number))
		case r.role == barrier:
			_, err = w.s.ShuffleWorkers(r.shuffle, run.number)
		case inputs[0] != value:
			err = errStaleRun
		case owner != w.known.Address:
			if err = w.s.PinOutput(r.shuffle, run.number, r.key, owner); err == nil {
				err = errReschedule
			}
		default:
			shards := make([]uint64, len(r.inputs[0].inputs))
			for i := range shards {
				shards[i] = run.shards[i]
			}
			value = combine(r.key, shards)
		}
	})
	return value, err
}

func (w *simWorker) joinShuffle(r *recipe) (*simShuffle, error) {
	if run := w.shuffles[r.shuffle]; run != nil {
		return run, nil
	}
	if r.role == transfer {
		order, err := w.s.OrderShuffle(r.shuffle, r.key)
		if err != nil {
			return nil, err
		}
		if order != nil {
			w.note("run %d of shuffle %s begins", order.Run, r.shuffle)
			w.runs[order.Run] = &simShuffle{order.Run, order.Workers, map[int]uint64{}}
			w.s.StartShuffle(r.shuffle, order, wire.Encode(order.Run), order.Workers)
		}
	}
	spec, err := w.s.JoinShuffle(r.shuffle, w.known)
	if err != nil {
		return nil, err
	}
	w.shuffles[r.shuffle] = w.runs[spec.Int()]
	return w.shuffles[r.shuffle], nil
}

func (w *simWorker) failShuffle(id string, number int64) {
	if w.shuffles[id] == w.runs[number] {
		delete(w.shuffles, id)
	}
}
