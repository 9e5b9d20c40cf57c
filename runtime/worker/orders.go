//go:build unix

package worker

import (
	"strconv"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

// follow takes the scheduler's stream, to its end.
func (w *worker) follow(stream *wire.Conn) {
	for batch, err := stream.Receive(); err == nil; batch, err = stream.Receive() {
		w.with(func() {
			for order := range batch.Items() {
				w.takeOrder(order)
			}
		})
	}
	w.closeHost("worker-handle-scheduler-connection-broken")
}

func (w *worker) closeHost(reason string) {
	w.with(func() { w.forward(wire.Map{"op": "close", "reason": reason}) })
}

func (w *worker) takeOrder(order wire.Value) {
	switch string(order.Get("op").Bytes()) {
	case "compute-task":
		w.compute(order)
	case "free-keys":
		for key := range order.Get("keys").Items() {
			w.state.Free(key.Raw())
		}
	case "remove-replicas":
		for key := range order.Get("keys").Items() {
			w.state.DropReplica(key.Raw())
		}
	case "steal-request":
		run, _ := strconv.ParseUint(order.Get("stimulus_id").Text(), 10, 64)
		w.state.AskBack(order.Get("key").Raw(), run)
	case "refresh-who-has":
		for key, holders := range order.Get("who_has").Fields() {
			w.state.Refresh(key.Raw(), holders)
		}
	case "remove-worker":
		w.state.RemovePeer(order.Get("worker").Bytes())
		w.forward(order)
	default:
		w.forward(order)
	}
}

// forward leaves an order to Dask's own handler, or to a plugin's.
func (w *worker) forward(order any) {
	first, end := embed(&w.toHost, order)
	w.toHost.post([]any{"order", first, end})
}

func (w *worker) compute(order wire.Value) {
	r := &state.Run{}
	var key, holders, sizes wire.Value
	for name, value := range order.Fields() {
		switch string(name.Bytes()) {
		case "key":
			key = value
		case "run_id":
			r.ID = uint64(value.Int())
		case "priority":
			parts := value.List()
			r.Priority = state.Priority{parts.Next().Float(), parts.Next().Float(), parts.Next().Float()}
		case "who_has":
			holders = value
		case "nbytes":
			sizes = value
		case "actor":
			r.Actor = value.Bool()
		case "run_spec":
			r.Spec = value.Pickled()
		case "annotations":
			if string(value.Raw()) != emptyMap {
				r.Annotations = value
			}
		case "resource_restrictions":
			r.Resources = value.Amounts()
		}
	}
	// The scheduler lists the inputs in one order in both.
	inputs := w.inputs[:0]
	for input, addresses := range holders.Fields() {
		inputs = append(inputs, state.Input{Key: input.Raw(), Holders: addresses})
	}
	i := 0
	for _, size := range sizes.Fields() {
		if i < len(inputs) {
			inputs[i].Bytes = max(0, size.Int())
		}
		i++
	}
	w.state.Compute(key.Raw(), r, inputs)
	clear(inputs)
	w.inputs = inputs
}
