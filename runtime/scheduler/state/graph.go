package state

import (
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Graph is one submission, once Python has expanded it.
type Graph struct {
	// Nodes are just those that the wanted ones need, with no cycle among them.
	Nodes []Node
	// Wanted and Actors are indices of Nodes.
	Wanted, Actors []int32

	// SubmittedBy is the task that submits it, if any.
	SubmittedBy Key
	// FIFOTimeout is how long after one graph another still counts as of the same age, in seconds.
	FIFOTimeout float64
}

// Node is a task of a graph, or with no Spec, a key from outside it.
type Node struct {
	Key Key
	// Spec is kept for as long as the task is, so it should share its memory only with other tasks' equal buffers.
	Spec wire.Pickled
	// Inputs are indices of the graph's Nodes, each at most once.
	Inputs []int32
	Order  float64
	// Priority is the user's, unless Rules has one.
	Priority float64
	Rules    *Rules
	// Producer marks a task that loads data, and so is held back as a root.
	Producer bool
}

// Missing returns the graph's keys from outside that are not known.
func (s *State) Missing(g *Graph) (keys []Key) {
	for i := range g.Nodes {
		if node := &g.Nodes[i]; node.Spec.Header == nil && s.tasks[node.Key] == nil {
			keys = append(keys, node.Key)
		}
	}
	return keys
}

// Submit adds a graph that a client wants. A key that is known keeps its first definition.
func (s *State) Submit(c *Client, g *Graph) {
	if len(s.Missing(g)) > 0 {
		keys := make([]Key, len(g.Wanted))
		for i, index := range g.Wanted {
			keys[i] = g.Nodes[index].Key
		}
		s.out.Cancelled(c, keys, lostInputs)
		s.Release(c, keys)
		return
	}
	if len(g.Nodes) > max(1024, 4*len(s.tasks)) {
		s.tasks = resized(s.tasks, len(g.Nodes))
	}

	generation := s.generationOf(g)
	tasks := make([]*Task, len(g.Nodes))
	defined := make([]int32, 0, len(g.Nodes))
	var last *group
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if tasks[i] = s.tasks[node.Key]; tasks[i] == nil {
			tasks[i] = s.create(node.Key, last)
			last, defined = tasks[i].group, append(defined, int32(i))
		}
	}
	leaves := 0
	for _, i := range defined {
		if s.define(tasks[i], &g.Nodes[i], tasks, generation); tasks[i].missing == 0 {
			leaves++
		}
	}
	if len(defined) < len(tasks) {
		s.giveRecipes(g, tasks, generation)
	}
	for _, i := range g.Actors {
		tasks[i].actor = tasks[i].actor || tasks[i].status == Released
	}
	s.touched, s.ready = slices.Grow(s.touched, len(defined)), slices.Grow(s.ready, leaves)
	for _, i := range g.Wanted {
		s.want(c, tasks[i])
	}
	// The new inputs of a key that kept its first definition are of no use.
	for _, i := range defined {
		if t := tasks[i]; t.living == 0 {
			s.touch(t)
		}
	}
	s.settle()
}

// giveRecipes lets scattered data be computed, should it be lost, by a later graph that defines its key.
func (s *State) giveRecipes(g *Graph, tasks []*Task, generation float64) {
	for i, t := range tasks {
		if node := &g.Nodes[i]; t.header == nil && node.Spec.Header != nil &&
			!slices.ContainsFunc(node.Inputs, func(input int32) bool { return dependsOn(tasks[input], t) }) {
			s.define(t, node, tasks, generation)
		}
	}
}

func dependsOn(t, input *Task) bool {
	seen := map[*Task]bool{t: true}
	for stack := []*Task{t}; len(stack) > 0; {
		t, stack = stack[len(stack)-1], stack[:len(stack)-1]
		for _, next := range t.inputs {
			if !seen[next] {
				seen[next], stack = true, append(stack, next)
			}
		}
	}
	return seen[input]
}

func (s *State) generationOf(g *Graph) float64 {
	if g.SubmittedBy != "" {
		// As in Dask, a task's own work goes ahead of all that waits, so that the task can end.
		if parent := s.tasks[g.SubmittedBy]; parent != nil {
			return parent.Priority.User - 0.01
		}
	} else if s.generationAt+g.FIFOTimeout < s.Now {
		s.generation, s.generationAt = s.generation+1, s.Now
	}
	return s.generation
}

// create makes a released task. Neighbours in a graph are mostly of one group, which hint saves looking up.
func (s *State) create(key Key, hint *group) *Task {
	s.created++
	t := &Task{Key: key, serial: s.created, bytes: -1, group: s.groupOf(key, hint)}
	t.holders, t.wanters, t.dependents = t.oneHolder[:0], t.oneWanter[:0], t.oneDependent[:0]
	t.group.size++
	s.count(t, Released, 1)
	s.tasks[key] = t
	s.mostTasks = max(s.mostTasks, len(s.tasks))
	return t
}

func (s *State) define(t *Task, node *Node, tasks []*Task, generation float64) {
	t.header, t.rules, t.producer = node.Spec.Header, node.Rules, node.Producer
	s.restrict(t.rules)
	t.Priority = Priority{User: -node.Priority, Generation: generation, Order: node.Order}
	if node.Rules != nil && node.Rules.Priority != nil {
		t.Priority.User = -*node.Rules.Priority
	}
	if len(node.Spec.Buffers) > 0 {
		t.more().buffers = node.Spec.Buffers
	}
	if len(node.Inputs) == 0 {
		return
	}
	t.inputs = make([]*Task, len(node.Inputs))
	for i, index := range node.Inputs {
		input := tasks[index]
		t.inputs[i], input.dependents = input, append(input.dependents, t)
		if input.living++; input.status != Memory {
			t.missing++
		}
		if s.shuffleOf(input) != nil {
			t.more().shuffleOutput = true
		}
		t.group.addInput(input.group, s.settings.RootishGroups)
	}
}
