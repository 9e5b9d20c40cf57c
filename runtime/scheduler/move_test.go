//go:build unix

package scheduler

import (
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

func TestWorkersThatDrainTogetherShareOutTheirDataEvenly(t *testing.T) {
	const takers, each = batchTakers + 3, 2
	for name, start := range map[string]engine.StartScheduler{
		"go": Starter(t.TempDir(), hclog.NewNullLogger()), "python": python.ChildScheduler(t.TempDir()),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, name, nil)
			t.Parallel()
			s := must(start(t.Context(), c.config))
			t.Cleanup(s.Close)
			go discardLoads(s)
			c.info = s.Info()
			var staying []*simWorker
			for range takers {
				staying = append(staying, c.simWorker(faults{}))
			}
			var drains []control.Drain
			leaving := ""
			for range takers * each {
				address := c.simWorker(faults{}).address
				drains, leaving = append(drains, control.Drain{Workers: []string{address}}), leaving+fmt.Sprintf("%q, ", address)
			}
			client := c.realClient()
			client.run(fmt.Sprintf("kept = [c.submit(abs, i, workers=[w]) for i, w in enumerate([%s])]\nwait(kept) and None", leaving))

			s.Drain(drains)
			eventually(t, "the workers had left", func() bool { return client.run("len(c.nthreads())") == float64(takers) })
			for _, w := range staying {
				if held, _, _ := w.counts(); held != each {
					t.Errorf("a worker that stays was given %d results, want %d", held, each)
				}
			}
		})
	}
}
