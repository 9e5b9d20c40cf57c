//go:build unix

package scheduler

import (
	"errors"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// relayed is a worker's failure as Dask's scheduler passes it on, which does not unpickle it.
func relayed(err error) wire.Exception {
	if exception, own := errors.AsType[wire.Exception](err); own {
		return exception
	}
	return wire.Raise("Exception", "%v", err)
}

// broadcast makes one call to many workers, or to their nannies.
func (s *server) broadcast(c call) (any, error) {
	onError := or(c.Get("on_error"), "raise").Text()
	if !slices.Contains([]string{"raise", "return", "return_pickle", "ignore"}, onError) {
		return nil, wire.Raise("ValueError", "on_error must be 'raise', 'return', 'return_pickle', or 'ignore'; got '%s'", onError)
	}
	var names []string
	s.with(func() { names = s.addressees(c) })
	answers := wire.Entries{}
	for i, reply := range fromEach(names, func(name string) (wire.Value, error) { return s.relay(c, name) }) {
		entry := wire.Entry{Key: names[i], Value: reply.Value}
		switch {
		case reply.err == nil:
		case onError == "raise":
			return nil, relayed(reply.err)
		case onError == "ignore":
			continue
		case onError == "return":
			entry.Value = wire.Pickled{Header: wire.PickledHeader(relayed(reply.err).Pickle(), 0)}
		default:
			entry.Value = relayed(reply.err).Pickle()
		}
		answers = append(answers, entry)
	}
	return answers, nil
}

func (s *server) addressees(c call) (names []string) {
	workers, hosts := c.Get("workers"), c.Get("hosts").Keys()
	for name := range workers.Items() {
		names = append(names, name.Name())
	}
	for _, w := range s.workersByAddress() {
		chosen := workers.IsNil() && c.Get("hosts").IsNil() || slices.Contains(hosts, wire.TextKey(w.Host))
		if chosen && (w.nanny != "" || !c.Get("nanny").Bool()) {
			names = append(names, w.Address)
		}
	}
	return names
}

func (s *server) proxy(c call) (any, error) {
	reply, err := s.relay(c, c.Get("worker").Text())
	if err != nil {
		return nil, relayed(err)
	}
	return reply, nil
}

// relay passes a call's message on. It goes only to workers, so that no client can have the scheduler connect elsewhere.
func (s *server) relay(c call, name string) (wire.Value, error) {
	var w *worker
	s.with(func() { w = s.worker(name) })
	changes := wire.Map{"reply": true}
	if serializers := c.Get("serializers"); !serializers.IsNil() {
		changes["serializers"] = serializers
	}
	switch message := amended(c.Get("msg"), changes); {
	case w == nil:
		return wire.Value{}, wire.Raise("OSError", "the scheduler has no worker %s", name)
	case c.Get("nanny").Bool():
		return s.askAt(s.ctx, w.nanny, message)
	default:
		return s.ask(w, message)
	}
}

// askAll makes one call to each worker, and gives the replies by address. It is not under the lock.
func (s *server) askAll(workers []*worker, request any) (wire.Entries, error) {
	replies := wire.Entries{}
	var err error
	for i, reply := range fromEach(workers, func(w *worker) (wire.Value, error) { return s.ask(w, request) }) {
		switch {
		case reply.err == nil:
			replies = append(replies, wire.Entry{Key: workers[i].Address, Value: reply.Value})
		// Workers come and go with the autoscaler, and one that has gone is no reason to fail.
		case workers[i].ctx.Err() == nil:
			err = relayed(reply.err)
		}
	}
	return replies, err
}
