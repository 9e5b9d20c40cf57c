//go:build unix

package scheduler

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// readAhead is how many of a client's batches may wait behind a graph.
const readAhead = 1024

// client is one whose stream is open.
type client struct {
	*state.Client
	mail *mailbox
	// ctx ends once its graphs are of no more use.
	ctx     context.Context
	abandon context.CancelFunc
	// told are the problems of which it has been warned, and missed counts the events that it was too slow for.
	told   map[string]bool
	missed int
	// retried are the keys of its latest calls to retry, and retriedAt the time of the last.
	retried   []wire.Key
	retriedAt float64
}

// serveClient takes a client's stream, to its end.
func (s *server) serveClient(call call) (any, error) {
	greeting := s.compareVersions(call.Get("versions"))
	greeting["op"] = "stream-start"
	// The client takes only a batch that has nothing else in it.
	if err := call.conn.Send([]any{greeting}); err != nil {
		return nil, wire.ErrTakenOver
	}
	c := &client{mail: newMailbox(call.hangUp), told: map[string]bool{}}
	c.ctx, c.abandon = context.WithCancel(s.ctx)
	s.with(func() { s.addClient(c, call.Get("client").Text()) })
	// Results may come much faster than a Client takes them in.
	wire.BearWithBusyPeer(c.ctx, call.socket, s.dask.TCPTimeout)
	batches := make(chan wire.Value, readAhead)
	go s.readClient(c, call.conn, batches)
	go func() {
		for batch := range batches {
			if !s.takeClientBatch(c, batch) {
				break
			}
		}
		s.with(func() { s.removeClient(c) })
		for range batches {
			continue
		}
	}()
	s.deliver(c.mail, call.conn, 1)
	return nil, wire.ErrTakenOver
}

// readClient goes on while a graph is expanded, since a Client hangs up if what it writes is not taken for 30 s.
func (s *server) readClient(c *client, conn *wire.Conn, batches chan<- wire.Value) {
	defer close(batches)
	batch, err := conn.Receive()
	leavesWork := false
	for ; err == nil; batch, err = conn.Receive() {
		leavesWork = leavesWork || bytes.Contains(batch.Raw(), []byte(state.FireAndForget))
		batches <- batch
	}
	if !leavesWork {
		c.abandon()
	}
	if errors.Is(err, wire.ErrLimit) {
		s.logger.Warn("a client was cut off", "client", c.ID, "error", err)
		s.with(func() { c.warn("The scheduler closed this Client's connection, since " + err.Error()) })
	}
}

func (s *server) addClient(c *client, id string) {
	// A client that has reconnected has cancelled its futures, though its old stream may look alive.
	if earlier := s.clients[id]; earlier != nil {
		s.removeClient(earlier)
	}
	c.Client = s.state.Client(id)
	c.Link, s.clients[id] = c, c
	s.publish(wire.Map{"action": "add-client", "client": id}, "all", id)
}

func (s *server) removeClient(c *client) {
	if !c.connected() {
		return
	}
	c.mail.post(wire.Map{"op": "stream-closed"})
	c.mail.close()
	c.abandon()
	c.Link = nil
	delete(s.graphs.desires, c.Client)
	delete(s.clients, c.ID)
	s.state.RemoveClient(c.Client)
	s.topics.unsubscribeAll(c)
	s.noteClientLeft(c.ID)
}

func (s *server) noteClientLeft(id string) {
	s.publish(wire.Map{"action": "remove-client", "client": id}, "all", id)
	s.forgetTopicLater(id)
}

func (c *client) connected() bool { return c.Link != nil }

// takeClientBatch follows the messages in order, and reports whether the stream goes on.
func (s *server) takeClientBatch(c *client, batch wire.Value) (open bool) {
	messages := slices.Collect(batch.Items())
	if len(messages) == 0 {
		messages = append(messages, batch)
	}
	submissions := s.beginSubmissions(c, messages)
	defer submissions.end()

	s.lock()
	defer s.unlock()
	for _, message := range messages {
		if !c.connected() {
			break
		}
		switch op := message.Get("op").Text(); op {
		case "update-graph":
			submissions.takeNext(message)
		case "close-client", "close-stream":
			return false
		default:
			s.takeClientMessage(c, op, message)
		}
	}
	return c.connected()
}

// takeClientMessage is under the lock.
func (s *server) takeClientMessage(c *client, op string, message wire.Value) {
	switch op {
	case "client-releases-keys":
		keys := message.Get("keys").Keys()
		s.shared.Releasing(keys)
		s.state.Release(c.Client, keys)
		s.graphs.renounce(c.Client, keys)
	case "client-desires-keys":
		wanter := c.Client
		if message.Get("client").Text() == state.FireAndForget {
			wanter = s.state.Client(state.FireAndForget)
		}
		s.desire(wanter, message.Get("keys").Keys())
	case "report-key":
		s.state.Report(c.Client, message.Get("key").Key())
	case "cancel-keys":
		keys, force := message.Get("keys").Keys(), message.Get("force").Bool()
		s.publish(wire.Map{"action": "cancel", "count": len(keys), "force": force}, c.ID)
		s.state.Cancel(c.Client, keys, force, state.Cancellation{Reason: message.Get("reason").Text(), Message: message.Get("msg").Text()})
	case "update-data":
		s.state.Scatter(c.Client, s.placements(message))
	case "subscribe-topic":
		s.topics.named(message.Get("topic").Text()).subscribers[c] = true
	case "unsubscribe-topic":
		delete(s.topics.named(message.Get("topic").Text()).subscribers, c)
	case "log-event":
		s.publishAs(message.Get("topic"), message.Get("msg"))
	case "heartbeat-client":
		c.mail.post(wire.Map{"op": "adjust-heartbeat-interval", "interval": 10 * heartbeatSeconds(len(s.clients))})
		s.reportRetried(c)
	case "keep-alive":
	default:
		if !s.shared.Take(c.Client, op, message) {
			c.warn(wire.Unsupported("The message " + op).Error())
		}
	}
}

// compareVersions gives the fields with which Dask warns a new client of packages that differ.
func (s *server) compareVersions(versions wire.Value) wire.Map {
	request := wire.Map{"op": "version_warning", "source": versions, "name": "Client"}
	s.with(func() {
		workers := wire.Map{}
		for _, w := range s.workers() {
			workers[w.Address] = w.versions
		}
		request["workers"] = workers
	})
	ctx, cancel := context.WithTimeout(s.ctx, s.dask.ConnectTimeout/3)
	defer cancel()
	verdict, err := s.side.Call(ctx, request)
	if err != nil {
		s.logger.Warn("a client's versions were not checked", "error", err)
	}
	return wire.Map{"warning": verdict.Get("warning"), "error": verdict.Get("error")}
}

func (s *server) retry(c call) (any, error) {
	var tasks []*state.Task
	for key := range c.Get("keys").Items() {
		t := s.state.Lookup(key.Raw())
		if t == nil {
			return nil, wire.KeyError(key)
		}
		tasks = append(tasks, t)
	}
	keys := s.state.Retry(tasks)
	if caller := s.clients[c.Get("client").Text()]; caller != nil {
		s.publish(wire.Map{"action": "retry", "count": len(tasks)}, caller.ID)
		caller.retried, caller.retriedAt = append(caller.retried, keys...), s.state.Now
	}
	return keys, nil
}

// reportRetried repeats how retried tasks ended. The reply to retry marks their futures pending, so a
// busy client that read their results first would wait for ever. A later heartbeat shows that it has caught up.
func (s *server) reportRetried(c *client) {
	const replySeconds = 1
	if s.state.Now < c.retriedAt+replySeconds {
		return
	}
	for _, key := range c.retried {
		if s.state.Task(key) != nil {
			s.state.Report(c.Client, key)
		}
	}
	c.retried = nil
}
