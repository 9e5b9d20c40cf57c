// Package coordination is what Dask's clients share through the scheduler: events,
// locks, semaphores, queues, variables, datasets and metadata. It does no I/O.
//
// All of it is called under the scheduler's lock. A call that must wait lets go of that meanwhile.
package coordination

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// abandoned is how long half of an exchange is kept for a client that never sends the rest.
const abandoned = time.Hour

// Host is the scheduler.
type Host struct {
	Lock   sync.Locker
	State  *state.State
	Logger hclog.Logger
	// LeaseTimeout is for a semaphore that is registered without its own.
	LeaseTimeout time.Duration
	// Removed is told the id of a deleted variable, which Dask logs as a client that has left.
	Removed func(id string)
}

// Call is one request.
type Call struct {
	wire.Value
	// Watch gives a context that ends if the caller hangs up, and a function that ends the watch.
	Watch func() (context.Context, func())
}

// name is the msgpack of whatever a user chose: a string, a number, a tuple.
type name = wire.Key

// name is None if it was left out.
func (c Call) name() name { return wire.Encode(c.Get("name")).Key() }

// Service has everything that is shared.
type Service struct {
	host Host

	events     map[name]*event
	semaphores map[name]*semaphore
	multiLocks multiLocks
	queues     map[name]*queue
	variables  map[name]*variable
	datasets   map[name]dataset
	flushes    map[name]*flush
	metadata   metadata

	// holds counts the reasons for which each owner keeps each of its futures alive.
	holds     map[string]map[wire.Key]int
	handovers map[heldKey][]*time.Timer
	// newcomers wait for a key whose graph has yet to be taken in.
	newcomers line
}

// New returns a service in which nothing is shared yet.
func New(host Host) *Service {
	return &Service{
		host: host, events: map[name]*event{}, semaphores: map[name]*semaphore{},
		multiLocks: multiLocks{claims: map[name][]*claim{}, granted: map[name][]*claim{}},
		queues:     map[name]*queue{}, variables: map[name]*variable{},
		datasets: map[name]dataset{}, flushes: map[name]*flush{},
		holds: map[string]map[wire.Key]int{}, handovers: map[heldKey][]*time.Timer{},
	}
}

// Calls are the handlers by op. Their answers must be encoded before the lock is let go.
func (s *Service) Calls() map[string]func(Call) (any, error) {
	return map[string]func(Call) (any, error){
		"event_wait":               s.awaitEvent,
		"event_set":                s.setEvent,
		"event_clear":              s.clearEvent,
		"event_is_set":             s.eventIsSet,
		"semaphore_register":       s.registerSemaphore,
		"semaphore_acquire":        s.acquireLease,
		"semaphore_release":        s.releaseLease,
		"semaphore_refresh_leases": s.refreshLeases,
		"semaphore_value":          s.countLeases,
		"semaphore_close":          s.closeSemaphore,
		"multi_lock_acquire":       s.acquireLocks,
		"multi_lock_release":       s.releaseLocks,
		"queue_create":             s.openQueue,
		"queue_put":                s.putInQueue,
		"queue_get":                s.getFromQueue,
		"queue_qsize":              s.queueSize,
		"variable_set":             s.setVariable,
		"variable_get":             s.getVariable,
		"publish_wait_flush":       s.awaitFlush,
		"publish_put":              s.publish,
		"publish_delete":           s.unpublish,
		"publish_get":              s.getDatasets,
		"publish_list":             s.listDatasets,
		"set_metadata":             s.setMetadata,
		"get_metadata":             s.getMetadata,
	}
}

// Take follows a message from a client's stream, and is false if its op is not of this package. It never waits.
func (s *Service) Take(from *state.Client, op string, message wire.Value) bool {
	switch subject := message.Get("name").Key(); op {
	case "queue-future-release":
		s.endHandover(heldKey{queueOwner(subject), message.Get("key").Key()}, from)
	case "variable-future-received-confirm":
		s.endHandover(heldKey{variableOwner(subject), message.Get("key").Key()}, from)
	case "queue_release":
		s.closeQueue(subject)
	case "variable_delete":
		s.deleteVariable(subject)
	case "publish_flush_batched_send":
		s.noteFlush(message.Get("uid").Key())
	default:
		return false
	}
	return true
}

// after runs f under the lock. That may still happen after the timer is stopped.
func (s *Service) after(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		s.host.Lock.Lock()
		defer s.host.Lock.Unlock()
		f()
	})
}

// str is Python's.
func str(n name) string {
	if n.Value().Type() == msgp.StrType {
		return n.Value().Text()
	}
	return n.String()
}
