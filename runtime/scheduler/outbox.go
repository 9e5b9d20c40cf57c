//go:build unix

package scheduler

import (
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// stimulus is what workers put in their logs as the cause of a message.
const stimulus = "daskd"

// mostHolders of an input are named with a task, or one that all workers have would make each message
// as long as the cluster. They take turns, and a worker that finds them all gone asks for the rest.
const mostHolders = 16

// The messages that each task costs are written by hand, from these parts.
var (
	computeOpening = wire.Opening(12, "op", "compute-task", "stimulus_id", stimulus, "span_id", nil, "key")
	freeOpening    = wire.Opening(3, "op", "free-keys", "stimulus_id", stimulus, "keys")
	dropOpening    = wire.Opening(3, "op", "remove-replicas", "stimulus_id", stimulus, "keys")
	resultOpening  = wire.Opening(3, "op", "key-in-memory", "key")
)

// outbox turns what the state machine says into Dask's messages.
type outbox struct{}

func (outbox) Compute(w *state.Worker, t *state.Task) {
	m := linked(w).mail
	m.begin()
	b := append(append(m.Head, computeOpening...), t.Key...)
	b = msgp.AppendUint64(append(b, "\xa6run_id"...), t.Run)
	b = append(b, "\xa8priority\x93"...)
	b = msgp.AppendFloat(msgp.AppendFloat(msgp.AppendFloat(b, t.Priority.User), t.Priority.Generation), t.Priority.Order)
	b = msgp.AppendMapHeader(append(b, "\xa7who_has"...), uint32(len(t.Inputs())))
	for _, input := range t.Inputs() {
		named := min(input.Copies(), mostHolders)
		b = msgp.AppendArrayHeader(append(b, input.Key...), uint32(named))
		for i := range named {
			b = msgp.AppendString(b, input.Holder((int(t.Run)+i)%input.Copies()).Address)
		}
	}
	b = msgp.AppendMapHeader(append(b, "\xa6nbytes"...), uint32(len(t.Inputs())))
	for _, input := range t.Inputs() {
		b = msgp.AppendInt64(append(b, input.Key...), input.Bytes())
	}
	m.Head = append(msgp.AppendBool(append(b, "\xa5actor"...), t.IsActor()), "\xa8run_spec"...)
	m.Pickled(t.Spec())

	rules := t.Rules()
	if m.Head = append(m.Head, "\xabannotations"...); rules != nil && !rules.Annotations.IsNil() {
		m.Value(rules.Annotations)
	} else {
		m.Head = msgp.AppendMapHeader(m.Head, 0)
	}
	if m.Head = append(m.Head, "\xb5resource_restrictions"...); rules != nil && has(w, rules.Resources) {
		m.Any(rules.Resources)
	} else {
		m.Head = msgp.AppendNil(m.Head)
	}
}

// has is false where a loose task has gone to a worker that would wait for its resources for ever.
func has(w *state.Worker, resources map[string]float64) bool {
	for name, amount := range resources {
		if supply, listed := w.Resources[name]; !listed || !(supply >= amount) {
			return false
		}
	}
	return true
}

func (outbox) Free(w *state.Worker, key wire.Key)        { linked(w).mail.postDrop(freeOpening, key) }
func (outbox) DropReplica(w *state.Worker, key wire.Key) { linked(w).mail.postDrop(dropOpening, key) }

// AskBack has the run for its stimulus, since the answer repeats that.
func (outbox) AskBack(w *state.Worker, t *state.Task) {
	linked(w).mail.post(wire.Map{"op": "steal-request", "key": t.Key, "stimulus_id": strconv.FormatUint(t.Run, 10)})
}

func (outbox) FailShuffle(w *state.Worker, id string, run int64, why string) {
	linked(w).mail.post(wire.Map{"op": "shuffle-fail", "shuffle_id": id, "run_id": run, "message": why})
}

func (outbox) Finished(c *state.Client, t *state.Task, pickledType []byte) {
	to, connected := c.Link.(*client)
	if !connected {
		return
	}
	to.mail.begin()
	b := append(append(append(to.mail.Head, resultOpening...), t.Key...), "\xa4type"...)
	if len(pickledType) == 0 {
		to.mail.Head = msgp.AppendNil(b)
	} else {
		to.mail.Head = msgp.AppendBytes(b, pickledType)
	}
}

func (outbox) Failed(c *state.Client, key wire.Key, failure *state.Failure) {
	tell(c, wire.Map{"op": "task-erred", "key": key, "exception": failure.Exception, "traceback": failure.Traceback})
}

func (outbox) Lost(c *state.Client, key wire.Key) { tell(c, wire.Map{"op": "lost-data", "key": key}) }

func (outbox) Retried(c *state.Client, key wire.Key) {
	tell(c, wire.Map{"op": "task-retried", "key": key})
}

func (outbox) Cancelled(c *state.Client, keys []wire.Key, why state.Cancellation) {
	tell(c, wire.Map{"op": "cancelled-keys", "keys": keys, "reason": orNil(why.Reason), "msg": orNil(why.Message)})
}

// tell does nothing for a client with no stream, such as a dataset.
func tell(c *state.Client, message wire.Map) {
	if to, connected := c.Link.(*client); connected {
		to.mail.post(message)
	}
}

func orNil(text string) any {
	if text == "" {
		return nil
	}
	return text
}
