//go:build unix

package scheduler

import (
	"crypto/rand"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// memoryMeasures are those of Dask's that need no history.
var memoryMeasures = map[string]func(*worker) int64{
	"process":       (*worker).processBytes,
	"managed":       (*worker).managedBytes,
	"spilled":       (*worker).spilledBytes,
	"managed_total": func(w *worker) int64 { return w.managedBytes() + w.spilledBytes() },
	"unmanaged":     func(w *worker) int64 { return w.processBytes() - w.managedBytes() },
}

func (w *worker) processBytes() int64 { return w.metrics.Get("memory").Int() }
func (w *worker) spilledBytes() int64 { return w.metrics.Get("spilled_bytes").Get("disk").Int() }

// managedBytes is the size of the results that it has not spilled.
func (w *worker) managedBytes() int64 {
	return max(0, min(w.processBytes(), w.Bytes()-w.metrics.Get("spilled_bytes").Get("memory").Int()))
}

// memorySample is a time, and the cluster's bytes then.
type memorySample [2]any

// startSampler is MemorySampler.sample, which goes on until it is stopped or its client leaves.
func (s *server) startSampler(c call) (any, error) {
	measure := memoryMeasures[c.Get("measure").Text()]
	if measure == nil {
		return nil, wire.Unsupported("MemorySampler with the measure " + c.Get("measure").String())
	}
	id, owner := rand.Text(), c.Get("client").Text()
	sample := func() {
		var bytes int64
		for _, w := range s.workers() {
			bytes += measure(w)
		}
		s.samples[id] = append(s.samples[id], memorySample{s.state.Now, bytes})
	}
	if s.samples == nil {
		s.samples = map[string][]memorySample{}
	}
	sample()
	interval := max(time.Millisecond, c.Get("interval").Duration())
	go func() {
		for goesOn := true; goesOn && wait.For(s.ctx, interval); {
			s.with(func() {
				if goesOn = s.samples[id] != nil && s.clients[owner] != nil; goesOn {
					sample()
				} else {
					delete(s.samples, id)
				}
			})
		}
	}()
	return id, nil
}

func (s *server) stopSampler(c call) (any, error) {
	id := c.Get("key")
	samples := s.samples[id.Text()]
	if samples == nil {
		return nil, wire.KeyError(id)
	}
	delete(s.samples, id.Text())
	return samples, nil
}
