//go:build unix

package scheduler

import (
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// news is a worker's message, with the fields that most have read in one pass.
type news struct {
	wire.Value
	op, key []byte
	result  state.Result
	runs    []engine.Run
}

// readNews reuses the memory of room.
func readNews(message wire.Value, room []engine.Run) news {
	n := news{Value: message, runs: room[:0]}
	for name, value := range message.Fields() {
		switch string(name.Bytes()) {
		case "op":
			n.op = value.Bytes()
		case "key":
			n.key = value.Raw()
		case "run_id":
			n.result.Run = uint64(value.Int())
		case "nbytes":
			n.result.Bytes = value.Int()
		case "type":
			n.result.PickledType = value.Bytes()
		case "startstops":
			n.runs, n.result.Seconds = readSpans(value, n.runs)
		}
	}
	return n
}

// takeWorkerBatch reports whether the stream goes on.
func (s *server) takeWorkerBatch(w *worker, batch wire.Value) (open bool) {
	s.lock()
	defer s.unlock()
	for message := range batch.Items() {
		n := readNews(message, s.room[:])
		if w.Gone() || string(n.op) == "close-stream" {
			return false
		}
		s.takeNews(w, &n)
	}
	return true
}

func (s *server) takeNews(w *worker, n *news) {
	switch string(n.op) {
	case "task-finished":
		if t, taken := s.state.Finish(w.Worker, n.key, n.result); taken {
			s.noteEnd(w, t, n)
		}
	case "task-erred":
		if t, taken := s.state.Fail(w.Worker, n.key, n.result.Run, n.Get("exception").Detach(), n.Get("traceback").Detach()); taken {
			// Any other status means that it will be tried again.
			if t.Status() == state.Erred || t.Status() == state.Forgotten {
				t.NoteFailure(w.Name, n.Get("exception_text").Text(), n.Get("traceback_text").Text())
				s.noteEnd(w, t, n)
			}
		}
	case "add-keys":
		for key := range n.Get("keys").Items() {
			s.state.AddCopy(w.Worker, key.Raw())
		}
	case "release-worker-data":
		s.state.LoseCopy(w.Worker, n.key)
	case "long-running":
		s.state.Secede(w.Worker, wire.Key(n.key), n.result.Run)
	case "reschedule":
		s.state.Reschedule(w.Worker, wire.Key(n.key))
	case "steal-response":
		if wire.Key(n.key) == fenceKey && len(w.fences) > 0 {
			close(w.fences[0])
			w.fences = w.fences[1:]
			return
		}
		run, _ := strconv.ParseUint(n.Get("stimulus_id").Text(), 10, 64)
		was := n.Get("state").Text()
		s.state.GiveBack(w.Worker, wire.Key(n.key), run, was == "ready" || was == "waiting" || was == "constrained")
	case "request-refresh-who-has":
		s.refreshHolders(w, n.Get("keys").Keys())
	case "worker-status-change":
		s.setStatus(w, n.Get("status").Text())
	case "log-event":
		s.publishAs(n.Get("topic"), signed(n.Get("msg"), w, n.Get("topic")))
	case "keep-alive":
	default:
		s.logger.Warn(`a worker's message needs engine = "python"`, "worker", w.Name, "op", string(n.op))
	}
}

func (s *server) noteEnd(w *worker, t *state.Task, n *news) {
	w.noteRuns(t, n.runs, string(n.op) == "task-erred")
	if s.records() {
		s.recordEnd(w, t, n.Value)
	}
}

func (s *server) refreshHolders(w *worker, keys []wire.Key) {
	holders := map[wire.Key][]string{}
	for _, key := range keys {
		if t := s.state.Task(key); t != nil {
			holders[key] = t.Addresses()
		} else {
			outbox{}.Free(w.Worker, key)
		}
	}
	if len(holders) > 0 {
		w.mail.post(wire.Map{"op": "refresh-who-has", "who_has": holders, "stimulus_id": stimulus})
	}
}

// signed adds the worker to an event that is a dict, unless it is in the worker's own topic.
func signed(event wire.Value, w *worker, topic wire.Value) any {
	if event.Type() != msgp.MapType || event.IsSet() || event.IsPayload() || topic.Text() == w.Address {
		return event
	}
	return wire.Encode(amended(event, wire.Map{"worker": w.Address}))
}

// amended is a map with some entries set.
func amended(original wire.Value, changes wire.Map) wire.Entries {
	var entries wire.Entries
	for key, value := range original.Fields() {
		if _, changed := changes[string(key.Bytes())]; !changed {
			entries = append(entries, wire.Entry{Key: key, Value: value})
		}
	}
	for name, value := range changes {
		entries = append(entries, wire.Entry{Key: name, Value: value})
	}
	return entries
}
