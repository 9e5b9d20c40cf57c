//go:build unix

package scheduler

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

func onEachEngine(t *testing.T, test func(*testing.T, *cluster, engine.Scheduler)) {
	for name, start := range map[string]engine.StartScheduler{
		"go": Starter(t.TempDir(), hclog.NewNullLogger()), "python": python.ChildScheduler(t.TempDir()),
	} {
		t.Run(name, func(t *testing.T) {
			// To dial a worker that has gone would outlast a test's patience.
			c := newCluster(t, name, map[string]string{"distributed.comm.timeouts.connect": "1h"})
			t.Parallel()
			s := must(start(t.Context(), c.config))
			t.Cleanup(s.Close)
			go discardLoads(s)
			c.info = s.Info()
			test(t, c, s)
		})
	}
}

func TestWorkersThatDrainTogetherShareOutTheirDataEvenlyInFewCalls(t *testing.T) {
	// Each worker that stays should get all the results of a few that leave.
	const takers, each, results = 5, 3, 4
	onEachEngine(t, func(t *testing.T, c *cluster, s engine.Scheduler) {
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

func TestADrainTurnsToAnotherTakerIfOneIsCutOffOrDies(t *testing.T) {
	onEachEngine(t, func(t *testing.T, c *cluster, s engine.Scheduler) {
		c.simWorker(faults{cutOff: true})
		dying, sound, leaving := c.simWorker(faults{deaf: true}), c.simWorker(faults{}), c.simWorker(faults{})
		// The sound one has least room, and so is tried last.
		c.realClient().run(fmt.Sprintf("kept = [c.submit(abs, 0, workers=[w], pure=False) for w in [%q, %q]]\nwait(kept) and None", sound.address, leaving.address))

		s.Drain([]control.Drain{{Workers: []string{leaving.address}}})
		_ = dying.stream.SetReadDeadline(time.Now().Add(testPatience))
		for !bytes.Contains(must(dying.stream.Receive()).Raw(), []byte("daskd-fence")) {
			continue
		}
		dying.stop()
		eventually(t, "the sound worker had both results", func() bool {
			held, _, _ := sound.counts()
			return held == 2
		})
	})
}
