//go:build unix

package state

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// measure reports CPU time, the collector's included, which a busy machine distorts less than the clock's.
func measure(b *testing.B, tasks int, play func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	start := cpu()
	for b.Loop() {
		play()
	}
	b.ReportMetric(float64(cpu()-start)/float64(b.N*tasks), "cpu-ns/task")
}

// BenchmarkGraphs goes from submit to release.
func BenchmarkGraphs(b *testing.B) {
	for _, shape := range []struct {
		name  string
		graph func(tasks int) *Graph
	}{{"map", mapGraph}, {"tree", treeGraph}, {"stencil", stencilGraph}, {"fan", fanGraph}, {"chain", chainGraph}} {
		for _, size := range []struct{ workers, tasks int }{{10, 100_000}, {1000, 1_000_000}} {
			b.Run(fmt.Sprintf("%s/workers=%d", shape.name, size.workers), func(b *testing.B) {
				g, r := shape.graph(size.tasks), newRig(b, size.workers)
				keys := wantedKeys(g)
				measure(b, len(g.Nodes), func() {
					r.s.Submit(r.client, g)
					r.finish(keys)
				})
			})
		}
	}
}

const million = 1_000_000

func BenchmarkOneTaskGraphs(b *testing.B) {
	g, r := mapGraph(million), newRig(b, 1000)
	keys := wantedKeys(g)
	measure(b, million, func() {
		for i := range g.Nodes {
			r.s.Now++
			r.s.Submit(r.client, &Graph{Nodes: g.Nodes[i : i+1], Wanted: []int32{0}})
			r.s.Dispatch()
		}
		r.finish(keys)
	})
}

// BenchmarkUnrunnable has workers join that suit no task, and then one that suits all. Each task has Rules of its own.
func BenchmarkUnrunnable(b *testing.B) {
	for _, amounts := range []int{1, 1000} {
		b.Run(fmt.Sprintf("amounts=%d", amounts), func(b *testing.B) {
			g := mapGraph(million)
			keys := wantedKeys(g)
			for i := range g.Nodes {
				g.Nodes[i].Rules = &Rules{Resources: map[string]float64{"RAM": float64(1 + i%amounts)}}
			}
			measure(b, million, func() {
				r := newRig(b, 0)
				r.s.Submit(r.client, g)
				for range 1000 {
					r.join(nil)
				}
				r.join(map[string]float64{"RAM": 1000})
				r.finish(keys)
			})
		})
	}
}

func BenchmarkRestrictionForEachTask(b *testing.B) {
	g, r := mapGraph(million/10), newRig(b, 0)
	for i := range g.Nodes {
		g.Nodes[i].Rules = &Rules{Resources: map[string]float64{"RAM": float64(i)}}
	}
	for range 1000 {
		r.join(map[string]float64{"RAM": million})
	}
	keys := wantedKeys(g)
	measure(b, len(keys), func() {
		r.s.Submit(r.client, g)
		r.finish(keys)
	})
}

// BenchmarkIntervals is one round of what the server calls at intervals, with a million tasks under way.
func BenchmarkIntervals(b *testing.B) {
	for name, saturation := range map[string]float64{"queued": 1.1, "processing": 1000} {
		r := newRig(b, 0)
		r.s.settings.Saturation = saturation
		for range 500 {
			r.join(nil)
		}
		r.s.Submit(r.client, mapGraph(million))
		r.s.Dispatch()
		r.join(nil)
		for call, do := range map[string]func(){
			"Demand": func() { r.s.Demand() }, "Steal": r.s.Steal, "ReduceReplicas": r.s.ReduceReplicas,
			"recost": func() { r.s.costsStale = true; r.s.recost() },
		} {
			b.Run(name+"/"+call, func(b *testing.B) { measure(b, million, do) })
		}
	}
}
