//go:build linux

package acceptance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const ordealWorkers = 3

func isWhole(pool spec.PoolStatus) bool {
	return pool.Ready == 1 && len(pool.Replicas) == 1 && pool.Outdated == 0
}

// awaitHealth waits until the cluster has mended itself.
func (o *ordeal) awaitHealth() {
	o.await("the cluster has healed", func(s *spec.Status) bool {
		return s.Running && s.Workers == ordealWorkers && isWhole(s.Pool("steady")) && isWhole(s.Pool("prey")) && len(s.Problems) == 0
	})
}

// awaitRest waits until nothing is left of the round's work and its victims.
func (o *ordeal) awaitRest() {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		left := slices.Concat(o.strayProcesses(), o.strayFiles())
		if tasks := o.headMetrics()["dask_scheduler_tasks"]; tasks > 0 {
			left = append(left, fmt.Sprint(tasks, " tasks"))
		}
		if len(left) == 0 {
			break
		}
		if time.Now().After(deadline) {
			o.t.Errorf("the cluster does not come to rest. It still has:\n%s\nThe Clients hold %s", strings.Join(left, "\n"), o.client.text("str(workload.futures())"))
			break
		}
	}
	if logs := o.logs(); strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic: ") {
		o.t.Error("daskd has raced or panicked")
	}
}

func (o *ordeal) strayProcesses() (strays []string) {
	all := o.processes()
	for part, want := range map[string]int{"supervisor": 1, "head": 1, "replica": 2, "worker": ordealWorkers} {
		if found := all.playing(part); len(found) != want {
			strays = append(strays, fmt.Sprintf("not %d of %s: %q", want, part, found.commandLines()))
		}
	}
	for _, p := range all.playing("scheduler's Python") {
		if parent, _ := p.Ppid(); !slices.ContainsFunc(all.playing("head"), func(head labProcess) bool { return head.Pid == parent }) {
			strays = append(strays, fmt.Sprint("an orphan: ", p.args))
		}
	}
	// A zombie has no command line, so only its parent shows it.
	for _, p := range all {
		for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Pid))) {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if !slices.ContainsFunc(all, func(known labProcess) bool { return fmt.Sprint(known.Pid) == child }) {
					strays = append(strays, "an unknown child of the "+p.part())
				}
			}
		}
	}
	return strays
}

func (o *ordeal) strayFiles() (strays []string) {
	for dir, want := range map[string]int{o.spillDir: ordealWorkers + pythonSchedulers(), filepath.Join(o.folder(), "replicas"): 2} {
		if found := must(os.ReadDir(dir)); len(found) != want {
			strays = append(strays, fmt.Sprintf("not %d entries in %s: %v", want, dir, found))
		}
	}
	for _, path := range entriesBelow(o.spillDir) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !strings.HasSuffix(path, "lock") {
			strays = append(strays, "spilled data: "+path)
		}
	}
	return strays
}

func entriesBelow(dir string) (paths []string) {
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != dir {
			paths = append(paths, path)
		}
		return nil // what has gone meanwhile does not count
	}))
	return paths
}
