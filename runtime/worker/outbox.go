//go:build unix

package worker

import (
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

const emptyMap = "\x80"

var gainedOpening = wire.Opening(2, "op", "add-keys", "keys")

// outbox turns what the state machine says into messages. Those to the host are arrays that begin with a word.
type outbox struct{ host, scheduler *outlet }

// embed adds a message of Dask's as frames of its own, so that the host can unpickle it apart from its batch.
func embed(o *outlet, message any) (first, end int) {
	var b wire.Builder
	b.Any(message)
	first = 1 + len(o.Payloads)
	o.Payloads = append(append(o.Payloads, b.Head), b.Payloads...)
	return first, 1 + len(o.Payloads)
}

// Start ends in three frame numbers, which bound the pickle's buffers and then the annotations.
func (o outbox) Start(r *state.Run) {
	o.host.Begin()
	b := msgp.AppendUint64(append(o.host.Head, "\x99\xa3run"...), r.ID)
	b = msgp.AppendBytes(append(b, r.Task.Key...), r.Spec.Pickle())
	b = msgp.AppendArrayHeader(b, uint32(len(r.Inputs)))
	for _, input := range r.Inputs {
		b = append(b, input.Key...)
	}
	b = msgp.AppendInt(msgp.AppendBool(b, r.Actor), 1+len(o.host.Payloads))
	o.host.Payloads = append(o.host.Payloads, r.Spec.Buffers...)
	if b = msgp.AppendInt(b, 1+len(o.host.Payloads)); r.Annotations.Exists() {
		embed(o.host, r.Annotations)
	}
	o.host.Head = msgp.AppendInt(b, 1+len(o.host.Payloads))
}

func (o outbox) Drop(key wire.Key) {
	o.host.Begin()
	o.host.Head = append(append(o.host.Head, "\x92\xa4drop"...), key...)
}

func (o outbox) Recall() { o.host.post([]any{"recall"}) }

func (o outbox) Fetch(peer string, tasks []*state.Task) {
	sizes := make(wire.Entries, len(tasks))
	for i, t := range tasks {
		sizes[i] = wire.Entry{Key: t.Key, Value: t.Bytes}
	}
	o.host.post([]any{"fetch", peer, sizes})
}

func (o outbox) Moved(t *state.Task, from state.Status) {
	first, end := embed(o.host, describe(t))
	o.host.post([]any{"moved", t.Key, from.String(), t.Status().String(), first, end})
}

func (o outbox) AlreadyHas(r *state.Run) {
	o.scheduler.post(wire.Map{"op": "task-finished", "key": r.Task.Key, "run_id": r.ID, "nbytes": r.Task.Bytes, "startstops": []any{}})
}

func (o outbox) Gained(key wire.Key) {
	o.scheduler.Begin()
	o.scheduler.Head = append(msgp.AppendArrayHeader(append(o.scheduler.Head, gainedOpening...), 1), key...)
}

func (o outbox) Lost(key wire.Key) {
	o.scheduler.post(wire.Entries{{Key: "op", Value: "release-worker-data"}, {Key: "key", Value: key}})
}

func (o outbox) Answer(key wire.Key, run uint64, was state.Status) {
	o.scheduler.post(wire.Map{"op": "steal-response", "key": key, "stimulus_id": strconv.FormatUint(run, 10), "state": was.String()})
}

func (o outbox) AskForHolders(keys []wire.Key) {
	o.scheduler.post(wire.Map{"op": "request-refresh-who-has", "keys": keys})
}
