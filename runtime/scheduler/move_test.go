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

func TestWorkersThatDrainTogetherShareOutTheirDataEvenlyInFewCalls(t *testing.T) {
	// Each worker that stays should get all the results of a few that leave.
	const takers, each, results = 5, 3, 4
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
			client.run(fmt.Sprintf("kept = [c.submit(abs, 0, workers=[w], pure=False) for w in [%s] * %d]\nwait(kept) and None", leaving, results))

			s.Drain(drains)
			eventually(t, "the workers had left", func() bool { return client.run("len(c.nthreads())") == float64(takers) })
			for _, w := range staying {
				if held, _, _ := w.counts(); held != each*results || w.gathers() != each {
					t.Errorf("a worker that stays was given %d results in %d calls, want %d in %d", held, w.gathers(), each*results, each)
				}
			}
		})
	}
}
