//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestLocalDestroyEndsWhatTasksLeftRunningAndSparesOtherFiles(t *testing.T) {
	l, b := localLab(t)
	var daemon *process.Process
	notes := filepath.Join(b.stateDir, clusterName, "notes.txt")
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
			var pid int32
			l.client().eval(&pid, `c.submit(lambda: subprocess.Popen(["sleep", "600"], start_new_session=True).pid).result()`)
			daemon = must(process.NewProcess(pid))
			check(os.WriteFile(notes, []byte("mine"), 0o600))
		}),
		l.step().then(func() {
			if args, _ := daemon.CmdlineSlice(); len(args) > 0 {
				t.Errorf("a task's daemon outlived the cluster: %v", args)
			}
			equal(t, "what is left", must(filepath.Glob(filepath.Join(b.stateDir, "*", "*"))), []string{notes})
		}),
		l.step(cluster("")).fails("holds files that are not a cluster's"),
		l.step().then(func() { check(os.RemoveAll(filepath.Dir(notes))) }),
	)
}

func TestLocalClusterEndsWhenItsFolderIsDeleted(t *testing.T) {
	l, b := localLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1"), allDataSources("cpu")}
	l.run(
		l.step(config...),
		l.step(config...).after(func() {
			check(os.Rename(b.stateDir, b.stateDir+" moved"))
			l.eventually("its processes end", func() bool { return len(b.Leftovers()) == 0 })
		}).plans("dask_cluster.main", "Create").has("data.dask_cluster.main", "workers", "1"),
	)
}

func TestLocalKeysAreTheirOwnersAloneAndPortsAreOnLoopback(t *testing.T) {
	l, b := localLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		keys := 0
		check(filepath.WalkDir(b.stateDir, func(path string, entry fs.DirEntry, err error) error {
			if info := must(entry.Info()); info.Mode().IsRegular() && entry.Name() != "daskd" && holdsKey(string(must(os.ReadFile(path)))) {
				keys++
				equal(t, "the mode of "+path, info.Mode().Perm(), 0o600)
			}
			return err
		}))
		equal(t, "files with keys: CA, client, viewer, replica, worker and a Python scheduler", keys, 5+pythonSchedulers())
		for _, address := range b.Listeners(clusterName) {
			matches(t, "a listener's address", address, `^127\.0\.0\.1:`)
		}
		equal(t, "the folder's mode", must(os.Stat(filepath.Join(b.stateDir, clusterName))).Mode().Perm(), 0o700)
	}))
}

// The devices are only names here: nothing opens them.
const twoGPUs = `env = { CUDA_VISIBLE_DEVICES = "3, 5" }`

func TestLocalEachWorkerHasItsOwnGPU(t *testing.T) {
	l, _ := localLab(t)
	l.run(
		l.step(cluster(twoGPUs), pool("gpu", "replicas = 1\ngpus = 4\nmemory = \"4GB\"")).fails("launch_refused.*gpus = 4, but this machine has 2"),
		l.step(cluster(twoGPUs), pool("gpu", "replicas = 1\ngpus = 2")).has("dask_worker_pool.gpu", "processes", "2").then(func() {
			c := l.client()
			c.expect(`sorted(c.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values())`, `["3", "5"]`)
			c.expect(`c.submit(lambda: get_worker().state.total_resources, resources={"GPU": 1}).result()`, `{"GPU": 1}`)
		}),
	)
}

func TestLocalReplicasThatQueueAreAWarningAndNoDrift(t *testing.T) {
	l, _ := localLab(t)
	queued := pool("gpu", "replicas = 3\ngpus = 1\ntimeouts = { create = \"8s\" }")
	var ready []string
	l.run(
		l.step(cluster(twoGPUs), queued, allDataSources("gpu")).
			warns(`replicas_pending.*0 of this machine's 2 are free`).
			has("data.dask_worker_pool.gpu", "pending_replicas", "1", "problems.0.code", "replicas_pending").
			then(func() { ready = l.backend.Replicas(clusterName) }),
		l.step(cluster(twoGPUs), pool("gpu", "replicas = 2\ngpus = 1")).then(func() {
			equal(t, "the replicas after the queued one was cancelled", l.backend.Replicas(clusterName), ready)
		}),
	)
}

func TestLocalRollMakesRoomForASuccessorThatQueues(t *testing.T) {
	l, _ := localLab(t)
	gpus := func(threads int) string {
		return pool("gpu", fmt.Sprintf("replicas = 1\ngpus = 2\nthreads = %d", threads))
	}
	l.run(
		l.step(cluster(twoGPUs), gpus(1)),
		l.step(cluster(twoGPUs), gpus(2), allDataSources("gpu")).
			verify(resource.TestCheckResourceAttr("data.dask_cluster.main", "threads", "4")).
			then(func() {
				drain := l.decisions("gpu", "drain")
				if len(drain) != 1 || !strings.Contains(drain[0].Reason, "waits for capacity") {
					t.Errorf("the drains were %v", drain)
				}
				equal(t, "problems", l.status().Problems, []spec.Problem(nil))
			}),
	)
}

func TestLocalDaskUpgradedInPlacePlansARestart(t *testing.T) {
	l, b := localLab(t)
	installed := filepath.Join(b.shared, "installed")
	check(os.Symlink(olderDask, installed))
	upgradable := cluster(fmt.Sprintf("env = { PYTHONPATH = %q }", installed))
	l.run(
		l.step(upgradable, pool("cpu", "replicas = 1")),
		l.step(upgradable, pool("cpu", "replicas = 2")).after(func() { check(os.Remove(installed)) }).fails("version_mismatch.*apply again"),
		l.step(upgradable, pool("cpu", "replicas = 2"), allDataSources("cpu")).planWarns("head_outdated.*will restart").
			has("data.dask_cluster.main", "workers", "2", "dask_version", "2026.8.0"),
	)
}

func TestLocalSpillFoldersGoWithTheClusterAndUsersModulesAreTheirOwn(t *testing.T) {
	l, b := localLab(t)
	spill := filepath.Join(b.shared, "spill")
	check(os.WriteFile(filepath.Join(b.shared, "main.py"), []byte("whose = 'mine'\n"), 0o600))
	l.run(
		l.step(cluster(fmt.Sprintf("env = { PYTHONPATH = %q }\nconfig = { temporary-directory = %q }", b.shared, spill)), pool("cpu", "replicas = 1")).then(func() {
			l.client().expect(`c.submit(lambda: __import__("main").whose).result()`, `"mine"`)
			equal(t, "folders of the worker and a Python scheduler", len(must(os.ReadDir(spill))), 1+pythonSchedulers())
		}),
		l.step().after(func() { b.KillHead(clusterName) }).then(func() { equal(t, "folders left", len(must(os.ReadDir(spill))), 0) }),
	)
}

func TestLocalSettingsThatNoSchedulerCouldStartWithLeaveTheOldOneRunning(t *testing.T) {
	l, _ := localLab(t)
	var before []string
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { before = l.workers() }),
		l.step(cluster(`config = { "distributed.scheduler.worker-ttl" = "banana" }`), pool("cpu", "replicas = 1")).fails("scheduler_failed.*banana"),
		l.step(cluster(""), pool("cpu", "replicas = 1")).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestLocalWorkersIgnoreWhatDaskctlConnectLeavesForNotebooks(t *testing.T) {
	l, _ := localLab(t)
	home := t.TempDir()
	var connect *exec.Cmd
	l.run(
		l.step(cluster("")).then(func() {
			var awaitLine func(string)
			connect, awaitLine = l.follow([]string{"HOME=" + home}, "connect", l.id())
			awaitLine("Press Ctrl-C")
		}),
		l.step(cluster(""), pool("cpu", fmt.Sprintf("replicas = 1\nenv = { HOME = %q }", home))).then(func() {
			check(errors.Join(connect.Process.Signal(syscall.SIGINT), connect.Wait()))
			l.client().expect("c.submit(lambda: distributed.get_client().status).result()", `"running"`)
		}),
	)
}
