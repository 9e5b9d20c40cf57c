//go:build unix

package side

import (
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
)

// findCycle returns the keys around one, or nil. Dask finds cycles only as it
// orders a graph, which it does not when the client sent an order.
func findCycle(nodes []state.Node) (keys []string) {
	const unseen, onPath, cleared = 0, 1, 2
	type step struct{ node, nextInput int32 }
	marks := make([]uint8, len(nodes))
	var path []step
	for start := range nodes {
		if marks[start] != unseen || len(nodes[start].Inputs) == 0 {
			continue
		}
		marks[start], path = onPath, append(path, step{node: int32(start)})
		for len(path) > 0 {
			top := &path[len(path)-1]
			inputs := nodes[top.node].Inputs
			if int(top.nextInput) == len(inputs) {
				marks[top.node], path = cleared, path[:len(path)-1]
				continue
			}
			input := inputs[top.nextInput]
			top.nextInput++
			switch marks[input] {
			case unseen:
				marks[input], path = onPath, append(path, step{node: input})
			case onPath:
				for _, s := range path[slices.IndexFunc(path, func(s step) bool { return s.node == input }):] {
					keys = append(keys, nodes[s.node].Key.String())
				}
				return append(keys, keys[0])
			}
		}
	}
	return nil
}
