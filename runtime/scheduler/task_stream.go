//go:build unix

package scheduler

import (
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// taskStream is the latest runs that ended. It is off until a client first asks for it.
type taskStream struct {
	on   bool
	runs []endedRun
	// dropped counts those that came before runs.
	dropped int
}

type endedRun struct {
	record wire.Value
	stop   float64
}

// records reports whether anybody has asked to hear of runs that end.
func (s *server) records() bool { return s.taskStream.on || len(s.collections) > 0 }

// recordEnd takes the news that gave a task its result or its failure.
func (s *server) recordEnd(w *worker, t *state.Task, message wire.Value) {
	outcome, added := state.Memory, wire.Map{"worker": w.Address}
	if string(message.Get("op").Bytes()) == "task-erred" {
		outcome, added["cause"] = state.Erred, t.Key
	}
	for _, collection := range s.collections {
		collection.take(t.Key, outcome, message.Get("metadata"))
	}
	if !s.taskStream.on {
		return
	}
	record := slices.DeleteFunc(amended(message, added), func(entry wire.Entry) bool {
		name, _ := entry.Key.(wire.Value)
		return string(name.Bytes()) == "op" || string(name.Bytes()) == "run_id"
	})
	run := endedRun{record: wire.Encode(record).Detach()}
	for span := range message.Get("startstops").Items() {
		run.stop = max(run.stop, span.Get("stop").Float())
	}
	if run.stop == 0 {
		run.stop = s.state.Now
	}
	s.taskStream.add(run, s.dask.TaskStreamLength)
}

func (t *taskStream) add(run endedRun, most int) {
	if t.runs = append(t.runs, run); len(t.runs) > most {
		t.runs[0], t.runs = endedRun{}, t.runs[1:]
		t.dropped++
	}
}

func (s *server) taskStreamIndex(call) (any, error) {
	s.taskStream.on = true
	return s.taskStream.dropped + len(s.taskStream.runs), nil
}

// readTaskStream leaves the encoding, of what may be 100,000 records, until it has let go of the lock.
func (s *server) readTaskStream(c call) (any, error) {
	s.lock()
	defer s.unlock()
	s.taskStream.on = true
	first, end, err := s.taskStream.window(c.Value, s.state.Now)
	var records []wire.Value
	for i := max(0, first); i < min(end, len(s.taskStream.runs)); i++ {
		records = append(records, s.taskStream.runs[i].record)
	}
	return records, err
}

// window may reach beyond the runs at either end.
func (t *taskStream) window(request wire.Value, now float64) (first, end int, err error) {
	if index := request.Get("start_index"); !index.IsNil() {
		return int(index.Int()) - t.dropped, len(t.runs), nil
	}
	start, stop, count := request.Get("start"), request.Get("stop"), request.Get("count")
	if first, err = t.indexAt(start, now, 0); err != nil {
		return 0, 0, err
	}
	switch end, err = t.indexAt(stop, now, len(t.runs)); {
	case count.IsNil():
	case start.IsNil():
		first = end - int(count.Int())
	case stop.IsNil():
		end = first + int(count.Int())
	}
	return first, end, err
}

// indexAt finds the first run that ended at or after a time. A text says how long ago that was.
func (t *taskStream) indexAt(when wire.Value, now float64, fallback int) (int, error) {
	if when.IsNil() {
		return fallback, nil
	}
	seconds, err := when.Seconds()
	if when.Type() == msgp.StrType {
		seconds = now - seconds
	}
	return sort.Search(len(t.runs), func(i int) bool { return t.runs[i].stop >= seconds }), err
}
