//go:build unix

package scheduler

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// startMemoryManager is Dask's Active Memory Manager, with its default policy.
func (s *server) startMemoryManager() {
	s.managesMemory = s.dask.ReducesReplicas
	s.every(max(s.dask.ReplicaInterval, lookAgain), func() {
		if s.managesMemory {
			s.state.ReduceReplicas()
		}
	})
}

// steerMemoryManager is Client.amm.
func (s *server) steerMemoryManager(c call) (any, error) {
	switch method := c.Get("method").Text(); method {
	case "start", "stop":
		s.managesMemory = method == "start"
	case "run_once":
		s.state.ReduceReplicas()
	case "running":
		return s.managesMemory, nil
	default:
		return nil, wire.Unsupported("Client.amm." + method)
	}
	return nil, nil
}
