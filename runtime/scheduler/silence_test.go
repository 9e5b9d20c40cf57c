//go:build unix

package scheduler

import (
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/side"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
)

func TestSilenceCountsOnlyWhileTheSchedulerCanHear(t *testing.T) {
	s := &server{
		ctx: t.Context(), state: state.New(state.Defaults(), outbox{}), dask: &side.Hello{WorkerTTL: 10 * time.Second},
		logger: &logbook{Logger: hclog.NewNullLogger()},
	}
	s.dialer = newDialer(nil, s.dask)
	w := &worker{Worker: s.state.AddWorker(state.WorkerInfo{Address: "tls://127.0.0.1:1"}), mail: newMailbox(func() {}), removed: func() {}}
	w.Link = w
	looks := func(from, to int) (gone bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for second := from; second <= to; second++ {
			s.state.Now = float64(second)
			s.restartSilentWorkers()
		}
		return w.Gone()
	}
	if looks(1, 5) || looks(600, 610) {
		t.Fatal("a worker was blamed for the time that the scheduler was stopped")
	}
	if !looks(611, 611) {
		t.Fatal("a worker that stayed silent still has its tasks")
	}
}
