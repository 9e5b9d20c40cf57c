//go:build unix

package side

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// A batch is the graphs that a process is given, and answers, at once. Only those
// of Client.submit, which are sure to be quick, share one.
const (
	batchGraphs = 32
	batchBytes  = 1 << 20
)

var (
	errNeedsPrimary = errors.New("only the primary may be able to deserialize the graph")
	errBlameless    = errors.New("the process died, but perhaps not of this graph")
)

type outcome struct {
	graph *state.Graph
	err   error
}

// Expansion is some graphs on their way through Python.
type Expansion struct {
	ctx      context.Context
	cancel   context.CancelFunc
	outcomes chan outcome

	// left are the messages that have no outcome yet.
	left []wire.Value
	// suspects is how many of the first of those have seen a process die. Each now goes alone.
	suspects int
}

// Expand starts on some update-graph messages. The caller must close the result.
func (p *Pool) Expand(ctx context.Context, graphs []wire.Value) *Expansion {
	e := &Expansion{outcomes: make(chan outcome, len(graphs)), left: append([]wire.Value(nil), graphs...)}
	e.ctx, e.cancel = context.WithCancel(ctx)
	go func() {
		defer close(e.outcomes)
		for needsPrimary := false; len(e.left) > 0 && e.ctx.Err() == nil; {
			err := p.use(e.ctx, needsPrimary, e.runBatch)
			needsPrimary = errors.Is(err, errNeedsPrimary)
			if err != nil && !needsPrimary && !errors.Is(err, errBlameless) {
				e.deliver(outcome{err: err})
			}
		}
	}()
	return e
}

// Next returns each graph's outcome in turn, and then io.EOF. What Python raised
// is a wire.Remote. A cycle, or the death of the process, is a wire.Exception.
func (e *Expansion) Next() (*state.Graph, error) {
	select {
	case o, more := <-e.outcomes:
		if more {
			return o.graph, o.err
		} else if e.ctx.Err() == nil {
			return nil, io.EOF
		}
	case <-e.ctx.Done():
	}
	return nil, e.ctx.Err()
}

// Close abandons the graphs that are left.
func (e *Expansion) Close() { e.cancel() }

func (e *Expansion) deliver(o outcome) {
	e.left[0] = wire.Value{}
	e.left, e.suspects = e.left[1:], max(0, e.suspects-1)
	e.outcomes <- o
}

// runBatch returns the error of the first graph that it leaves without an outcome.
func (e *Expansion) runBatch(proc *process) error {
	batch := e.left
	if e.suspects > 0 {
		batch = batch[:1]
	}
	request, count := batchOf(batch)
	if err := proc.conn.SendBuilt(request); err != nil {
		return e.blame(proc, err, count, false)
	}
	// After a graph that must go to the primary, the rest follow it there, so that all stay in order.
	var deferred error
	for answered := range count {
		o, err := receiveGraph(proc.conn)
		if err != nil {
			return cmp.Or(deferred, e.blame(proc, err, count-answered, true))
		}
		if remote, raised := errors.AsType[wire.Remote](o.err); raised && !proc.primary && remote.Reply.Get("status").Text() == "undeserializable" {
			deferred = errNeedsPrimary
		}
		if deferred != nil {
			continue
		}
		if by := e.left[0].Get("submitting_task"); o.graph != nil && !by.IsNil() {
			o.graph.SubmittedBy = by.Key()
		}
		e.deliver(o)
	}
	return deferred
}

// blame fails a graph for a death only when it was the one in hand, or has seen one before.
func (e *Expansion) blame(proc *process, cause error, unanswered int, taken bool) error {
	death := proc.died("expanded this graph", cause)
	if e.suspects > 0 || taken && unanswered == 1 {
		return death
	}
	e.suspects = unanswered
	return errBlameless
}

func isSubmit(graph wire.Value) bool {
	return graph.Get("keys").Len() == 1 && !graph.Get("internal_priority").IsNil()
}

// batchOf makes a request of the first few graphs. Each has frames of its own, so that Python unpickles it in its turn.
func batchOf(graphs []wire.Value) (*wire.Builder, int) {
	var request wire.Builder
	var counts []int
	for size := 0; len(counts) < min(len(graphs), batchGraphs) && size < batchBytes; {
		graph := graphs[len(counts)]
		if !isSubmit(graph) {
			if len(counts) > 0 {
				break
			}
			size = batchBytes
		}
		message := trimmed(graph)
		request.Payloads = append(append(request.Payloads, message.Head), message.Payloads...)
		counts = append(counts, 1+len(message.Payloads))
		size += len(message.Head)
		for _, payload := range message.Payloads {
			size += len(payload)
		}
	}
	request.Any([]any{"expand", counts})
	return &request, len(counts)
}

// trimmed leaves out the fields that Python would unpickle and not use.
func trimmed(graph wire.Value) wire.Builder {
	b := wire.Builder{Head: msgp.AppendMapHeader(make([]byte, 0, len(graph.Raw())), 0)}
	for name, value := range graph.Fields() {
		switch string(name.Bytes()) {
		case "expr_ser", "keys", "internal_priority", "user_priority", "actors", "fifo_timeout", "annotations":
			// A map of up to 15 entries has their count in its first byte.
			b.Head[0]++
			b.Value(name)
			b.Value(value)
		}
	}
	return b
}
