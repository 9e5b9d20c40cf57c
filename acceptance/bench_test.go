//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const benchRounds = 11

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func seconds(action func()) float64 {
	began := time.Now()
	action()
	return time.Since(began).Seconds()
}

func printTable(rows ...string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	check(table.Flush())
}

// BenchmarkBesideLocalCluster takes turns with Dask's own LocalCluster, so that both meet the same machine.
func BenchmarkBesideLocalCluster(b *testing.B) {
	if backendName != "local" {
		b.Skip("LocalCluster is a peer of the local backend alone")
	}
	l := newLab(b)
	local := l.backend.(*localBackend)
	l.run(l.step(cluster(`config = { "distributed.scheduler.allowed-failures" = 100 }`), pool("cpu", ""), autoscaler("cpu", 0, 1, `idle_timeout = "1s"`)).then(func() {
		c := l.client()
		c.do("from peers import *")
		sample := func(samples *[]float64, code string) {
			var value float64
			c.eval(&value, code)
			*samples = append(*samples, value)
		}
		var ours, theirs, bare []float64
		for range benchRounds {
			sample(&ours, "first_result(c)")
			l.awaitSize("cpu", 0)
			sample(&theirs, "first_result_of_local_cluster()")
			sample(&bare, "start_of_bare_worker()")
		}

		// One task that never ends keeps the pool at one replica.
		c.do("forever = c.submit(time.sleep, 3600)")
		var askedAgain []float64
		var supervisor, nanny [2][]float64
		sampleMemory := func(samples *[2][]float64, code string) {
			var values [2]float64
			c.eval(&values, code)
			samples[0], samples[1] = append(samples[0], values[0]), append(samples[1], values[1])
		}
		for range benchRounds {
			l.awaitSize("cpu", 1)
			time.Sleep(6 * time.Second) // a replica that dies sooner than this counts as a failed start
			victim := l.backend.Replicas(clusterName)[0]
			for _, p := range local.processes(clusterName) {
				if p.args[1] == "replica" {
					sampleMemory(&supervisor, fmt.Sprintf("memory_of(%d)", p.Pid))
				}
			}
			sampleMemory(&nanny, "memory_of_nanny()")
			askedAgain = append(askedAgain, seconds(func() {
				l.backend.SignalReplica(clusterName, victim, syscall.SIGKILL)
				must(l.cluster.Watch(b.Context(), func(s *spec.Status) bool {
					return slices.ContainsFunc(s.Pool("cpu").Replicas, func(r spec.ReplicaStatus) bool { return r.Name != victim })
				}))
			}))
		}

		beside := func(what, unit string, ours, theirs []float64, target string) string {
			return fmt.Sprintf("%s\t%.3g %s\t%.3g %[3]s\t%.2[5]f\t%s", what, median(ours), unit, median(theirs), median(ours)/median(theirs), target)
		}
		printTable(fmt.Sprintf("MEDIAN OF %d\tOURS\tPEER\tRATIO\tTARGET", benchRounds),
			beside("first result from zero, beside a bare worker's start", "s", ours, bare, "at most 1.25"),
			beside("first result from zero, beside LocalCluster.adapt()", "s", ours, theirs, "under 1"),
			beside("resident memory of a replica's supervisor, beside a nanny", "MiB", supervisor[0], nanny[0], "at most 25 MiB"),
			beside("the part of it that is not shared", "MiB", supervisor[1], nanny[1], "at most 0.33"),
			fmt.Sprintf("a killed replica is asked for again\t%.3g s\t\t\tunder 1 s (the slowest took %.3g s)", median(askedAgain), slices.Max(askedAgain)),
		)
	}))
}
