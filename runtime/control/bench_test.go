package control_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// BenchmarkStep reports the cost per replica, which should hardly rise with
// the size of the cluster or of one pool.
func BenchmarkStep(b *testing.B) {
	for _, size := range []struct{ pools, replicas int }{{10, 1000}, {100, 10_000}, {1, 1000}, {1, 10_000}} {
		b.Run(fmt.Sprintf("pools=%d/replicas=%d", size.pools, size.replicas), func(b *testing.B) {
			in, controller := busyCluster(size.pools, size.replicas/size.pools), control.New(nil, "a")
			// From here on drains are under way, and starts are listed.
			for _, start := range controller.Step(in).Start {
				in.Replicas = append(in.Replicas, control.Replica{Name: start.Replica, Pool: start.Pool, Revision: "new", Processes: 1})
			}
			b.ReportAllocs()
			for b.Loop() {
				controller.Step(in)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size.replicas), "ns/replica")
		})
	}
}

// busyCluster has autoscaled pools in mid-roll and over a lowered maximum, each
// with data and with work that only it can run.
func busyCluster(pools, replicasEach int) control.Input {
	in := control.Input{Now: epoch}
	for p := range pools {
		name := fmt.Sprint("pool", p)
		resources := map[string]float64{name: 1}
		in.Pools = append(in.Pools, control.Pool{
			Name: name, Revision: "new", Processes: 1, Threads: 1, Memory: 1 << 30, Resources: resources,
			DrainTimeout: time.Minute, StartTimeout: time.Minute,
			Autoscaler: &control.Autoscaler{Max: replicasEach * 3 / 4, IdleTimeout: time.Minute, TargetDuration: time.Second},
		})
		in.Load.Demand = append(in.Load.Demand, control.Demand{Resources: resources, Tasks: replicasEach, Seconds: 1e6})
		for r := range replicasEach {
			replica := fmt.Sprintf("%s-%d", name, r)
			in.Replicas = append(in.Replicas, control.Replica{
				Name: replica, Pool: name, Revision: []string{"old", "new"}[r%2], Processes: 1, Phase: spec.Running, InTouch: true,
			})
			in.Load.Workers = append(in.Load.Workers, control.Worker{
				WorkerStatus: spec.WorkerStatus{Address: replica, Pool: name, Replica: replica, Threads: 1, MemoryLimit: 1 << 30},
				Busy:         r%3 == 0, Keys: 1, Bytes: int64(r * 7919 % 1000),
			})
		}
	}
	return in
}
