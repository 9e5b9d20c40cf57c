//go:build unix

package scheduler

import (
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// topic has the latest events of one name, each with its time.
type topic struct {
	events      []wire.Value
	subscribers map[*client]bool
}

type topics map[string]*topic

func (t *topics) named(name string) *topic {
	if *t == nil {
		*t = topics{}
	}
	if (*t)[name] == nil {
		(*t)[name] = &topic{subscribers: map[*client]bool{}}
	}
	return (*t)[name]
}

func (t topics) unsubscribeAll(c *client) {
	for _, topic := range t {
		delete(topic.subscribers, c)
	}
}

// publish stores an event under some topics, and sends it to their subscribers.
func (s *server) publish(message any, names ...string) {
	event := wire.Encode([]any{s.state.Now, message}).Detach()
	for _, name := range names {
		t := s.topics.named(name)
		if t.events = append(t.events, event); len(t.events) > s.dask.LogLength {
			t.events[0], t.events = wire.Value{}, t.events[1:]
		}
		for c := range t.subscribers {
			c.sendEvent(name, event)
		}
	}
}

// publishAs takes one topic or several.
func (s *server) publishAs(topics wire.Value, message any) {
	if topics.Bytes() != nil {
		s.publish(message, topics.Text())
	}
	for name := range topics.Items() {
		s.publish(message, name.Text())
	}
}

func (c *client) sendEvent(topic string, event wire.Value) {
	if !c.mail.postEvent(wire.Map{"op": "event", "topic": topic, "event": event}) {
		c.missed++
	} else if c.missed > 0 {
		c.warn(fmt.Sprintf("This Client read too slowly, and missed %d events and prints from the cluster", c.missed))
		c.missed = 0
	}
}

// forgetTopicLater drops the events of a client or worker that has left.
func (s *server) forgetTopicLater(name string) {
	time.AfterFunc(s.dask.EventsCleanupDelay, func() {
		s.with(func() {
			if t := s.topics[name]; t != nil && s.clients[name] == nil && s.state.Worker(name) == nil {
				if t.events = nil; len(t.subscribers) == 0 {
					delete(s.topics, name)
				}
			}
		})
	})
}

func (s *server) logEvent(c call) (any, error) {
	s.publishAs(c.Get("topic"), c.Get("msg"))
	return nil, nil
}

func (s *server) events(c call) (any, error) {
	all := map[string][]wire.Value{}
	for name, t := range s.topics {
		if len(t.events) > 0 {
			all[name] = t.events
		}
	}
	if name := c.Get("topic"); !name.IsNil() {
		return all[name.Text()], nil
	}
	return all, nil
}
