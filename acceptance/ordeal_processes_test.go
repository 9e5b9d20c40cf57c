//go:build linux

package acceptance

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/net"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (o *ordeal) folder() string { return filepath.Join(o.local.stateDir, clusterName) }

// processes are the cluster's own.
func (o *ordeal) processes() processList {
	prefix := o.folder() + "/"
	return findProcesses(func(arg string) bool { return strings.HasPrefix(arg, prefix) })
}

// part is "supervisor", "head", "scheduler's Python", "replica" or "worker".
func (p labProcess) part() string {
	switch {
	case isSupervisor(p.args):
		return "supervisor"
	case !strings.HasSuffix(p.args[1], ".py"):
		return p.args[1]
	case p.args[2] == "side" || p.args[2] == "engine":
		return "scheduler's Python"
	}
	return "worker"
}

func (list processList) playing(part string) processList {
	return keeping(list, func(p labProcess) bool { return p.part() == part })
}

func (p labProcess) listensAt(address string) bool {
	connections, _ := p.Connections()
	return slices.ContainsFunc(connections, func(c net.ConnectionStat) bool {
		return c.Status == "LISTEN" && int(c.Laddr.Port) == portOf(address)
	})
}

// head waits until just one process is that. Between a fork and an exec there are two.
func (o *ordeal) head() labProcess {
	var found processList
	o.eventually("there is one head", func() bool {
		found = o.processes().playing("head")
		return len(found) == 1
	})
	return found[0]
}

// schedulersPython is the oldest, which unlike the others never ends by itself.
func (o *ordeal) schedulersPython() labProcess {
	var found processList
	o.eventually("the scheduler has a Python", func() bool {
		found = o.processes().playing("scheduler's Python")
		return len(found) > 0
	})
	return slices.MinFunc(found, func(a, b labProcess) int {
		first, _ := a.CreateTime()
		second, _ := b.CreateTime()
		return cmp.Compare(first, second)
	})
}

type workerProcess struct {
	labProcess
	status spec.WorkerStatus
}

// worker waits for one that is registered, in a pool that no roll is about to take it from.
func (o *ordeal) worker(pool, index string) (found workerProcess) {
	o.await("pool "+pool+" has worker "+index, func(s *spec.Status) bool {
		i := slices.IndexFunc(s.WorkerList, func(w spec.WorkerStatus) bool { return w.Pool == pool && strings.HasSuffix(w.Name, "-"+index) })
		if i < 0 || !isWhole(s.Pool(pool)) {
			return false
		}
		for _, p := range o.processes().playing("worker") {
			if p.listensAt(s.WorkerList[i].Address) {
				found = workerProcess{p, s.WorkerList[i]}
				return true
			}
		}
		return false
	})
	return found
}

func (o *ordeal) sparedWorker() workerProcess { return o.worker("steady", "0") }
func (o *ordeal) preyWorker() workerProcess   { return o.worker("prey", "0") }

func (o *ordeal) pickWorker() workerProcess {
	if o.dice.IntN(3) == 0 {
		return o.preyWorker()
	}
	return o.worker("steady", "1")
}

func (o *ordeal) replicaOf(w workerProcess) labProcess {
	parent := must(w.Ppid())
	return keeping(o.processes(), func(p labProcess) bool { return p.Pid == parent })[0]
}

// survivors are the ids of the processes in which growth must have had time to show.
func (o *ordeal) survivors() map[string]int32 {
	worker := o.sparedWorker()
	return map[string]int32{"head": o.head().Pid, "replica": o.replicaOf(worker).Pid, "worker": worker.Pid}
}
