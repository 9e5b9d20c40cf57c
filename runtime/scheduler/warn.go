//go:build unix

package scheduler

import (
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Warn tells each new incident once, to the clients that are connected now.
func (s *server) Warn(warnings engine.Warnings) {
	s.lock()
	defer s.unlock()
	for key, text := range warnings.Incidents {
		if _, known := s.warned.Incidents[key]; !known {
			for _, c := range s.clients {
				c.warn(text)
			}
		}
	}
	s.warned = warnings
	s.warnClients()
}

// warnClients tells each problem once to each client that has work waiting.
func (s *server) warnClients() {
	for _, c := range s.clients {
		maps.DeleteFunc(c.told, func(key string, _ bool) bool { return s.warned.Problems[key] == "" })
		for key, text := range s.warned.Problems {
			if !c.told[key] && (c.HasWork() || slices.Contains(s.scatter.waiting, c.ID)) {
				c.told[key] = true
				c.warn(text)
			}
		}
	}
}

// warn raises a Python warning in the client.
func (c *client) warn(text string) {
	c.mail.post(wire.Map{"op": "event", "topic": "warn", "event": []any{now(), text}})
}
