//go:build unix

package control_test

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

// fleet is a world plain enough for 10,000 replicas, and counts only what the controller's steps cost.
// A step comes each second. A replica takes 1 to 10 of them to be ready, and one each to drain and to stop.
type fleet struct {
	controller *control.Controller
	in         control.Input
	members    []*member
	started    int
	cost       cost
}

type member struct {
	control.Replica
	wait      int
	hasWorker bool
}

type cost struct {
	steps          int
	seconds, bytes float64
}

// newFleet has autoscaled pools at size 0, each with a resource of its own.
func newFleet(pools int) *fleet {
	f := &fleet{controller: control.New(nil, "a"), in: control.Input{Now: epoch}}
	for p := range pools {
		name := fmt.Sprint("pool", p)
		f.in.Pools = append(f.in.Pools, control.Pool{
			Name: name, Revision: "old", Processes: 1, Threads: 1, Memory: 1 << 30, Resources: map[string]float64{name: 1},
			DrainTimeout: time.Minute, StartTimeout: time.Minute,
			Autoscaler: &control.Autoscaler{Max: replicasPerPool, IdleTimeout: 5 * time.Second, TargetDuration: time.Second},
		})
	}
	return f
}

// settle steps until each pool has just so many replicas, all ready and current, and returns what that cost.
func (f *fleet) settle(size int) cost {
	unsettled := func(p spec.PoolStatus) bool { return p.Ready != size || len(p.Replicas) != size || p.Outdated > 0 }
	f.cost = cost{}
	for slices.ContainsFunc(f.step().Pools, unsettled) {
		if f.cost.steps > 1000 {
			panic("the pools never settled")
		}
	}
	return f.cost
}

func (f *fleet) step() control.Output {
	f.observe()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := rig.CPUSeconds(syscall.RUSAGE_SELF)
	out := f.controller.Step(f.in)
	f.cost.seconds += rig.CPUSeconds(syscall.RUSAGE_SELF) - began
	runtime.ReadMemStats(&after)
	f.cost.bytes += float64(after.TotalAlloc - before.TotalAlloc)
	f.cost.steps++
	f.follow(out)
	return out
}

func (f *fleet) observe() {
	f.in.Now, f.in.Replicas, f.in.Load.Workers = f.in.Now.Add(time.Second), f.in.Replicas[:0], f.in.Load.Workers[:0]
	for _, m := range f.members {
		if m.wait--; m.wait == 0 {
			m.Phase, m.InTouch, m.hasWorker = spec.Running, true, true
		}
		if f.in.Replicas = append(f.in.Replicas, m.Replica); m.hasWorker {
			f.in.Load.Workers = append(f.in.Load.Workers, control.Worker{
				WorkerStatus: spec.WorkerStatus{Address: m.Name, Pool: m.Pool, Replica: m.Name, Threads: 1, MemoryLimit: 1 << 30},
				Busy:         len(f.in.Load.Demand) > 0,
			})
		}
	}
}

func (f *fleet) follow(out control.Output) {
	// Those that had ended are the ones to forget.
	f.members = slices.DeleteFunc(f.members, func(m *member) bool { return m.Phase == spec.Ended })
	for _, m := range f.members {
		switch out.Orders[m.Name] {
		case control.Hold:
			m.hasWorker = false
		case control.Stop:
			m.end("it was stopped")
		}
	}
	for _, start := range out.Start {
		f.started++
		f.members = append(f.members, &member{
			Replica: control.Replica{Name: start.Replica, Pool: start.Pool, Revision: f.in.Pools[0].Revision, Processes: 1}, wait: 1 + f.started%10,
		})
	}
}

func (m *member) end(reason string) {
	m.Phase, m.Reason, m.wait, m.hasWorker = spec.Ended, reason, 0, false
}
