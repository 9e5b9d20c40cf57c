//go:build unix

package worker

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

// These have all the fields that Dask's task stream shows.
var (
	finishedOpening = wire.Opening(11, "op", "task-finished", "status", "OK", "stimulus_id", "daskd", "key")
	erredOpening    = wire.Opening(11, "op", "task-erred", "status", "error", "stimulus_id", "daskd", "key")
	computeOpening  = wire.Opening(3, "action", "compute", "start")
)

// takeNews takes a batch from the host. Each item is an array that begins with a word.
func (w *worker) takeNews(batch wire.Value) {
	for item := range batch.Items() {
		parts := item.List()
		switch word, subject := parts.Next().Bytes(), parts.Next(); string(word) {
		case "finished":
			w.finished(readEnd(subject, &parts), &parts)
		case "failed":
			end := readEnd(subject, &parts)
			if r := w.state.Fail(end.run, state.Erred, end.stop-end.start); r != nil {
				w.tellFailure(r, end, parts.Next())
			}
		case "rescheduled":
			if r := w.state.Fail(uint64(subject.Int()), state.Rescheduled, 0); r != nil {
				w.toScheduler.post(wire.Map{"op": "reschedule", "key": r.Task.Key})
			}
		case "seceded":
			if r := w.state.Secede(uint64(subject.Int())); r != nil {
				w.toScheduler.post(wire.Map{"op": "long-running", "key": r.Task.Key, "run_id": r.ID})
			}
		case "returned":
			w.state.Return(uint64(subject.Int()))
		case "recalled":
			w.state.Recalled()
		case "running":
			w.state.SetRunning(subject.Bool())
		case "fetched":
			w.fetched(state.Transfer{Source: subject.Text(), Start: parts.Next().Float(), Stop: parts.Next().Float()}, parts.Next())
		case "busy":
			w.state.Busy(subject.Bytes())
		case "unreachable":
			w.state.Unreachable(subject.Bytes())
		case "unreadable":
			failure := parts.Next()
			for _, r := range w.state.Unreadable(subject.Bytes()) {
				w.tellFailure(r, runEnd{}, failure)
			}
		case "metrics":
			select {
			case w.reports <- subject:
			default:
			}
		case "tell":
			w.toScheduler.post(subject)
		}
	}
}

// runEnd is what the host says of each run that has ended. start is 0 if its task was never called.
type runEnd struct {
	run         uint64
	start, stop float64
	// spans are of reading and writing spilled data.
	thread, spans wire.Value
}

func readEnd(run wire.Value, parts *wire.Cursor) runEnd {
	return runEnd{uint64(run.Int()), parts.Next().Float(), parts.Next().Float(), parts.Next(), parts.Next()}
}

func (w *worker) finished(end runEnd, parts *wire.Cursor) {
	bytes := parts.Next().Int()
	r := w.state.Finish(end.run, bytes, end.stop-end.start)
	if r == nil {
		return
	}
	o := &w.toScheduler
	w.beginEnd(finishedOpening, r, end)
	o.Head = msgp.AppendInt64(append(o.Head, "\xa6nbytes"...), bytes)
	o.Head = append(append(o.Head, "\xa4type"...), parts.Next().Raw()...)
	o.Head = append(append(o.Head, "\xa8typename"...), parts.Next().Raw()...)
	o.Head = append(o.Head, "\xa8metadata"...)
	if metadata := parts.Next(); metadata.IsNil() {
		o.Head = append(o.Head, emptyMap...)
	} else {
		o.Value(metadata)
	}
}

func (w *worker) tellFailure(r *state.Run, end runEnd, failure wire.Value) {
	w.beginEnd(erredOpening, r, end)
	for _, name := range []string{"exception", "traceback", "exception_text", "traceback_text"} {
		w.toScheduler.Any(name)
		w.toScheduler.Value(failure.Get(name))
	}
}

// beginEnd writes all but the last four fields of a message.
func (w *worker) beginEnd(opening string, r *state.Run, end runEnd) {
	o := &w.toScheduler
	o.Begin()
	o.Head = append(append(o.Head, opening...), r.Task.Key...)
	o.Head = append(msgp.AppendUint64(append(o.Head, "\xa6run_id"...), r.ID), "\xa6thread"...)
	o.Value(end.thread)

	spans := len(r.Transfers) + end.spans.Len()
	if end.start > 0 {
		spans++
	}
	o.Head = msgp.AppendArrayHeader(append(o.Head, "\xaastartstops"...), uint32(spans))
	for _, t := range r.Transfers {
		o.Any(wire.Entries{{Key: "action", Value: "transfer"}, {Key: "start", Value: t.Start}, {Key: "stop", Value: t.Stop}, {Key: "source", Value: t.Source}})
	}
	for span := range end.spans.Items() {
		o.Value(span)
	}
	if end.start > 0 {
		o.Head = msgp.AppendFloat64(append(o.Head, computeOpening...), end.start)
		o.Head = msgp.AppendFloat64(append(o.Head, "\xa4stop"...), end.stop)
	}
}

func (w *worker) fetched(transfer state.Transfer, keys wire.Value) {
	got := make(map[wire.Key]bool, keys.Len())
	for key := range keys.Items() {
		got[key.Key()] = true
	}
	w.state.Fetched(transfer, got)
}
