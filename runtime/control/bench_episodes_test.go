//go:build unix

package control_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

const replicasPerPool, episodeRounds = 100, 7

// episodes follow each other on one fleet.
var episodes = []struct {
	name string
	play func(*fleet) cost
}{
	{"scale up from zero", func(f *fleet) cost {
		for _, p := range f.in.Pools {
			f.in.Load.Demand = append(f.in.Load.Demand, control.Demand{Resources: p.Resources, Tasks: 10 * replicasPerPool, Seconds: 1e6})
		}
		return f.settle(replicasPerPool)
	}},
	{"stay steady", func(f *fleet) cost {
		for f.cost = (cost{}); f.cost.steps < 20; {
			f.step()
		}
		return f.cost
	}},
	{"roll", func(f *fleet) cost {
		for i := range f.in.Pools {
			f.in.Pools[i].Revision = "new"
		}
		return f.settle(replicasPerPool)
	}},
	{"lose and replace all", func(f *fleet) cost {
		for _, m := range f.members {
			m.end("its machine is gone")
		}
		return f.settle(replicasPerPool)
	}},
	{"scale down to zero", func(f *fleet) cost {
		f.in.Load.Demand = nil
		return f.settle(0)
	}},
}

// BenchmarkEpisodesAtScale compares the loop with itself at a tenth of the pools and replicas. The sizes take turns.
func BenchmarkEpisodesAtScale(b *testing.B) {
	const few, many = 10, 100
	costs := map[int][][]cost{few: make([][]cost, len(episodes)), many: make([][]cost, len(episodes))}
	for range episodeRounds {
		for _, pools := range []int{few, many} {
			f := newFleet(pools)
			for i, episode := range episodes {
				costs[pools][i] = append(costs[pools][i], episode.play(f))
			}
		}
	}
	median := func(rounds []cost) cost {
		slices.SortFunc(rounds, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) })
		return rounds[len(rounds)/2]
	}
	describe := func(c cost, pools int) string {
		replicas := float64(pools * replicasPerPool)
		return fmt.Sprintf("%.1f µs, %.1f KiB in %d steps", c.seconds*1e6/replicas, c.bytes/1024/replicas, c.steps)
	}
	rows := []string{fmt.Sprintf("FOR A REPLICA\tOF %d\tOF %d\tGROWTH OF ALL CPU (AT MOST 10)\tOF ALL ALLOCATION", few*replicasPerPool, many*replicasPerPool)}
	for i, episode := range episodes {
		small, large := median(costs[few][i]), median(costs[many][i])
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.1f\t%.1f",
			episode.name, describe(small, few), describe(large, many), large.seconds/small.seconds, large.bytes/small.bytes))
	}
	rig.PrintTable(rows...)
	b.ReportMetric(0, "ns/op")
}
