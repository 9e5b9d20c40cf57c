//go:build unix

package scheduler

import (
	"context"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/side"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// pendingGraphs are the batches that Python is expanding, by their place in
// line. Another peer may already know the keys in them.
type pendingGraphs struct {
	last    uint64
	batches map[uint64]bool
	// desires are the keys that clients have asked for meanwhile, and that may be in them.
	desires map[*state.Client]map[wire.Key]bool
}

// desire has a client want keys, without waiting for the graphs that may bring some.
func (s *server) desire(c *state.Client, keys []wire.Key) {
	s.state.Want(c, keys)
	for _, key := range keys {
		if len(s.graphs.batches) > 0 && s.state.Task(key) == nil {
			if s.graphs.desires[c] == nil {
				s.graphs.desires[c] = map[wire.Key]bool{}
			}
			s.graphs.desires[c][key] = true
		}
	}
}

func (p *pendingGraphs) renounce(c *state.Client, keys []wire.Key) {
	for _, key := range keys {
		delete(p.desires[c], key)
	}
}

// tasksArrived serves those who asked for a graph's keys before it was in.
func (s *server) tasksArrived(graph *state.Graph) {
	for c, desired := range s.graphs.desires {
		for _, node := range graph.Nodes {
			if desired[node.Key] {
				delete(desired, node.Key)
				s.state.Want(c, []wire.Key{node.Key})
			}
		}
	}
	s.shared.TasksArrived()
}

// before reports whether any came before a place in line.
func (p *pendingGraphs) before(place uint64) bool {
	for other := range p.batches {
		if other < place {
			return true
		}
	}
	return false
}

// submissions are the graphs in one batch of a client's, which Python expands while earlier ones are taken in.
type submissions struct {
	server    *server
	client    *client
	expansion *side.Expansion
	place     uint64
}

func (s *server) beginSubmissions(c *client, messages []wire.Value) *submissions {
	graphs := slices.DeleteFunc(slices.Clone(messages), func(m wire.Value) bool { return string(m.Get("op").Bytes()) != "update-graph" })
	b := &submissions{server: s, client: c}
	s.mu.Lock()
	s.graphs.last++
	if b.place = s.graphs.last; len(graphs) > 0 {
		s.graphs.batches[b.place] = true
	}
	s.mu.Unlock()
	if len(graphs) > 0 {
		b.expansion = s.side.Expand(c.ctx, graphs)
	}
	return b
}

func (b *submissions) end() {
	if b.expansion != nil {
		b.expansion.Close()
		b.server.with(func() {
			pending := &b.server.graphs
			if delete(pending.batches, b.place); len(pending.batches) == 0 {
				clear(pending.desires)
			}
		})
	}
}

// takeNext is under the lock, which it lets go of while it waits.
func (b *submissions) takeNext(message wire.Value) {
	s := b.server
	s.unlock()
	graph, err := b.expansion.Next()
	s.lock()
	if err == nil && s.graphs.before(b.place) {
		s.awaitKeysBefore(b.client.ctx, s.state.Missing(graph), b.place)
	}
	switch {
	case !b.client.connected():
	case err != nil:
		reply := wire.Failure(err, "error")
		failure := &state.Failure{Exception: wire.Encode(reply["exception"]), Traceback: wire.Encode(reply["traceback"])}
		for _, key := range message.Get("keys").Keys() {
			outbox{}.Failed(b.client.Client, key, failure)
		}
	default:
		s.awaitMetadata(message)
		s.state.Submit(b.client.Client, graph)
		s.tasksArrived(graph)
		s.changed.raise()
	}
}

// awaitKeys returns once some keys are known, or no graph that has come so far can still
// bring them. It is under the lock, which it lets go of while it waits.
func (s *server) awaitKeys(ctx context.Context, keys []wire.Key) {
	s.awaitKeysBefore(ctx, keys, s.graphs.last+1)
}

// awaitKeysBefore waits only for earlier batches, so that no two wait for each other.
func (s *server) awaitKeysBefore(ctx context.Context, keys []wire.Key, place uint64) {
	unknown := func(key wire.Key) bool { return s.state.Task(key) == nil }
	for ctx.Err() == nil && s.graphs.before(place) && slices.ContainsFunc(keys, unknown) {
		s.unlock()
		wait.For(ctx, lookAgain/4)
		s.lock()
	}
}
