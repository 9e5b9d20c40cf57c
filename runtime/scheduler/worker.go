//go:build unix

package scheduler

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Dask's names for a worker's status.
const (
	statusInit    = "init"
	statusRunning = "running"
	statusPaused  = "paused"
	statusLeaving = "closing_gracefully"
)

// worker is one that has registered.
type worker struct {
	*state.Worker
	mail *mailbox
	// ctx ends when it is removed, and with that each call to it.
	ctx     context.Context
	removed context.CancelFunc

	// These are its own words, from when it registered.
	name, services, directory, versions, extra wire.Value
	nanny                                      string

	// These are from its last messages. Times are in seconds.
	status             string
	statusAt, lastSeen float64
	metrics            wire.Value
	executing          int
	drain              drainState
	plannedStops       int
	// fences are those that it has yet to answer, the oldest first.
	fences []chan struct{}
	// runs are those since the last report of activity.
	runs []engine.Run
}

func linked(w *state.Worker) *worker { return w.Link.(*worker) }

// workers are in the order in which they came.
func (s *server) workers() []*worker {
	all := make([]*worker, len(s.state.Workers()))
	for i, w := range s.state.Workers() {
		all[i] = linked(w)
	}
	return all
}

// workersByAddress is the order in which Dask lists them.
func (s *server) workersByAddress() []*worker {
	return slices.SortedFunc(slices.Values(s.workers()), inAddressOrder)
}

func inAddressOrder(a, b *worker) int { return strings.Compare(a.Address, b.Address) }

// worker finds one by its address, with or without the scheme, or by its name. It may return nil.
func (s *server) worker(name string) *worker {
	for _, address := range []string{name, "tls://" + name} {
		if w := s.state.Worker(address); w != nil {
			return linked(w)
		}
	}
	return s.byName[name]
}

// label is what its replica said of it, and absent if it was started by hand.
func (w *worker) label(name string) wire.Value { return w.extra.Get("daskd").Get(name) }

// shownStatus is what Dask's scheduler would say.
func (w *worker) shownStatus() string {
	if w.Draining() {
		return statusLeaving
	}
	return w.status
}

// serveWorker takes a worker's stream, to its end.
func (s *server) serveWorker(c call) (any, error) {
	var w *worker
	var reply wire.Value
	s.with(func() { w, reply = s.addWorker(c) })
	err := c.conn.Send(reply)
	if w == nil {
		return nil, wire.ErrTakenOver
	}
	go func() {
		defer s.with(func() { s.removeWorker(w, false) })
		for open := err == nil; open; {
			batch, err := c.conn.Receive()
			open = err == nil && s.takeWorkerBatch(w, batch)
		}
	}()
	s.deliver(w.mail, c.conn, fewMessages)
	return nil, wire.ErrTakenOver
}

func (s *server) addWorker(c call) (*worker, wire.Value) {
	w := &worker{
		mail: newMailbox(c.hangUp), name: c.Get("name").Detach(), services: c.Get("services").Detach(), nanny: c.Get("nanny").Text(),
		directory: c.Get("local_directory").Detach(), versions: c.Get("versions").Detach(), extra: c.Get("extra").Detach(),
		status: statusInit, lastSeen: s.state.Now, metrics: c.Get("metrics").Detach(),
	}
	info := state.WorkerInfo{
		Address: c.Get("address").Text(), Name: w.name.Name(), Threads: int(c.Get("nthreads").Int()),
		MemoryLimit: c.Get("memory_limit").Int(), Resources: c.Get("resources").Amounts(), Exclusive: w.label("exclusive").Bool(),
	}
	hostAndPort, secure := strings.CutPrefix(info.Address, "tls://")
	host, _, err := net.SplitHostPort(hostAndPort)
	refuse := func(why string) (*worker, wire.Value) {
		s.logger.Warn("a worker was refused", "worker", info.Address, "reason", why)
		return nil, wire.Encode(wire.Map{"status": "error", "message": why, "time": s.state.Now})
	}
	switch info.Host = host; {
	case !secure || err != nil:
		return refuse("its address must be tls://HOST:PORT, and is " + info.Address)
	case s.state.Worker(info.Address) != nil:
		return refuse("Worker already exists " + info.Address)
	case s.byName[info.Name] != nil:
		return refuse("name taken, " + info.Name)
	}

	// It may have the address of one that has just left.
	s.announceDepartures()
	w.Worker = s.state.AddWorker(info)
	w.Link, s.byName[w.Name] = w, w
	w.ctx, w.removed = context.WithCancel(s.ctx)
	s.publish(wire.Map{"action": "add-worker"}, w.Address)
	s.publish(wire.Map{"action": "add-worker", "worker": w.Address}, "all")
	s.setStatus(w, c.Get("status").Text())
	reply := s.pulse()
	reply["worker-plugins"] = s.pluginsInOrder()
	return w, wire.Encode(reply)
}

func (s *server) setStatus(w *worker, status string) {
	if status == w.status {
		return
	}
	s.publish(wire.Map{"action": "worker-status-change", "prev-status": w.status, "status": status, "stimulus_id": stimulus}, w.Address)
	w.status, w.statusAt = status, s.state.Now
	s.state.SetRunning(w.Worker, status == statusRunning)
	s.changed.raise()
}

// removeWorker also tells it to close. Unless its end was expected, that counts against its tasks.
func (s *server) removeWorker(w *worker, expected bool) {
	if w.Gone() {
		return
	}
	expected = s.recordLoss(w) || expected || w.plannedStops > 0
	event := s.removalEvent(w, expected)
	s.publish(event, w.Address)
	event["worker"] = w.Address
	s.publish(event, "all")
	s.forgetTopicLater(w.Address)
	s.logger.Info("a worker left", "worker", w.Name, "expected", expected)

	s.state.RemoveWorker(w.Worker, expected)
	delete(s.byName, w.Name)
	w.removed()
	s.dialer.forget(w.Address)
	w.mail.post(wire.Map{"op": "close", "reason": "scheduler-remove-worker"})
	w.mail.close()
	s.changed.raise()
	s.tendNow.raise()
}

// announceDepartures tells those who stay, so that they give up fetching from those who have left.
// It comes a moment after the removals, or else workers that leave together would each be told of all the others.
func (s *server) announceDepartures() {
	departed := s.state.TakeDepartures()
	if len(departed) == 0 {
		return
	}
	var notices wire.Builder
	for _, address := range departed {
		notices.Any(wire.Map{"op": "remove-worker", "worker": address, "stimulus_id": stimulus})
	}
	for _, w := range s.workers() {
		w.mail.begin()
		w.mail.Head = append(w.mail.Head, notices.Head...)
		w.mail.Count += uint32(len(departed) - 1)
	}
}

func (s *server) removalEvent(w *worker, expected bool) wire.Map {
	var processing, computed, scattered []wire.Key
	for _, t := range w.Tasks() {
		processing = append(processing, t.Key)
	}
	for _, t := range w.Held() {
		if t.Copies() == 1 && t.Replaceable() {
			computed = append(computed, t.Key)
		} else if t.Copies() == 1 && !t.IsActor() {
			scattered = append(scattered, t.Key)
		}
	}
	return wire.Map{
		"action": "remove-worker", "processing-tasks": wire.Set{Items: processing}, "lost-computed-tasks": wire.Set{Items: computed},
		"lost-scattered-tasks": wire.Set{Items: scattered}, "stimulus_id": stimulus, "expected": expected,
	}
}

func (s *server) unregister(c call) (any, error) {
	w := s.worker(c.Get("address").Name())
	if w == nil {
		return "already-removed", nil
	}
	s.removeWorker(w, c.Get("expected").Bool())
	return "OK", nil
}

func (s *server) heartbeat(c call) (any, error) {
	w := s.worker(c.Get("address").Text())
	if w == nil {
		return wire.Map{"status": "missing"}, nil
	}
	w.lastSeen, w.metrics, w.executing = s.state.Now, c.Get("metrics").Detach(), 0
	s.state.MeasureBandwidth(w.metrics.Get("bandwidth").Get("total").Float())
	for key, seconds := range c.Get("executing").Fields() {
		w.executing++
		s.state.Executing(w.Worker, key.Raw(), seconds.Float())
	}
	return s.pulse(), nil
}

func (s *server) pulse() wire.Map {
	return wire.Map{"status": "OK", "time": s.state.Now, "heartbeat-interval": heartbeatSeconds(len(s.state.Workers()))}
}

// heartbeatSeconds keeps all peers of one kind together to 200 beats a second.
func heartbeatSeconds(peers int) float64 {
	switch {
	case peers <= 10:
		return 0.5
	case peers < 50:
		return 1
	}
	return max(2, 1+float64(peers)/200)
}
