//go:build unix

package side

import (
	"bytes"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// ownFrame is the size from which a frame that wire reads shares its memory with no other.
const ownFrame = 16 << 10

// decoder builds a graph from the parts that reply.py sends. Each field relies on those before it.
type decoder struct {
	graph   *state.Graph
	rules   []*state.Rules
	buffers [][]byte
	// nodes are those from the first that the present part's columns describe.
	nodes []state.Node
	last  bool
}

// receiveGraph returns an error only when the connection is broken.
func receiveGraph(conn *wire.Conn) (outcome, error) {
	d := decoder{graph: &state.Graph{}, rules: []*state.Rules{nil}}
	for !d.last {
		part, err := conn.Receive()
		if err != nil {
			return outcome{}, err
		}
		for name, value := range part.Fields() {
			if string(name.Bytes()) == "status" {
				return outcome{err: wire.Remote{Reply: part}}, nil
			}
			d.read(name.Bytes(), value)
		}
	}
	if cycle := findCycle(d.graph.Nodes); cycle != nil {
		return outcome{err: wire.Raise("RuntimeError", "Cycle detected between the following keys:\n  -> %s", strings.Join(cycle, "\n  -> "))}, nil
	}
	return outcome{graph: d.graph}, nil
}

func (d *decoder) read(name []byte, value wire.Value) {
	switch string(name) {
	case "size":
		d.graph.Nodes = make([]state.Node, value.Int())
	case "wanted":
		d.graph.Wanted = make([]int32, value.Int())
		for i := range d.graph.Wanted {
			d.graph.Wanted[i] = int32(i)
		}
	case "fifo_timeout":
		d.graph.FIFOTimeout = value.Float()
	case "actors":
		d.graph.Actors = indices(value)
	case "rules":
		for rule := range value.Items() {
			d.rules = append(d.rules, readRules(rule))
		}
	case "first":
		d.nodes = d.graph.Nodes[value.Int():]
	case "keys":
		d.column(value, func(n *state.Node, v wire.Value) { n.Key = v.Key() })
	case "inputs":
		d.column(value, func(n *state.Node, v wire.Value) { n.Inputs = indices(v) })
	case "order":
		d.column(value, func(n *state.Node, v wire.Value) { n.Order = v.Float() })
	case "producer":
		d.column(value, func(n *state.Node, v wire.Value) { n.Producer = v.Bool() })
	case "priority":
		d.column(value, func(n *state.Node, v wire.Value) { n.Priority = v.Float() })
	case "rule":
		d.column(value, func(n *state.Node, v wire.Value) { n.Rules = d.rules[v.Int()] })
	case "buffers":
		for number := range value.Items() {
			buffer := number.Frame()
			if len(buffer) < ownFrame {
				buffer = bytes.Clone(buffer)
			}
			d.buffers = append(d.buffers, buffer)
		}
	case "specs":
		d.readSpecs(value.List())
	case "last":
		d.last = value.Bool()
	}
}

func (d *decoder) column(values wire.Value, set func(*state.Node, wire.Value)) {
	for i, c := 0, values.List(); c.Left() > 0; i++ {
		set(&d.nodes[i], c.Next())
	}
}

// readSpecs takes a node's number, its pickle and its buffers' numbers, over and over. A later spec replaces an earlier one.
func (d *decoder) readSpecs(c wire.Cursor) {
	var previous wire.Value
	var buffers [][]byte
	for c.Left() > 0 {
		node, pickle, numbers := &d.graph.Nodes[c.Next().Int()], c.Next().Bytes(), c.Next()
		if !bytes.Equal(numbers.Raw(), previous.Raw()) {
			previous, buffers = numbers, nil
			for number := range numbers.Items() {
				buffers = append(buffers, d.buffers[number.Int()])
			}
		}
		node.Spec = wire.Pickled{Header: wire.PickledHeader(pickle, len(buffers)), Buffers: buffers}
	}
}

func indices(list wire.Value) []int32 {
	c := list.List()
	if c.Left() == 0 {
		return nil
	}
	all := make([]int32, c.Left())
	for i := range all {
		all[i] = int32(c.Next().Int())
	}
	return all
}

func readRules(rule wire.Value) *state.Rules {
	rules := &state.Rules{Workers: texts(rule.Get("workers")), Loose: rule.Get("loose").Bool(), Retries: int(rule.Get("retries").Int())}
	if priority := rule.Get("priority"); priority.Exists() {
		rules.Priority = new(priority.Float())
	}
	rules.Resources = rule.Get("resources").Amounts()
	var frames [][]byte
	for frame := range rule.Get("annotations").Items() {
		frames = append(frames, bytes.Clone(frame.Bytes()))
	}
	// Annotations that are nested past wire's limit still rule, but are not passed on.
	rules.Annotations, _ = wire.Parse(frames)
	return rules
}
