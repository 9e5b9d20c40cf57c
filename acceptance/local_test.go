//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

type localBackend struct {
	t                testing.TB
	stateDir, shared string
}

func newLocalBackend(t testing.TB) testBackend {
	// The space makes each test check that a path stays one word.
	root := must(filepath.EvalSymlinks(t.TempDir()))
	return &localBackend{t: t, stateDir: filepath.Join(root, "state dir"), shared: t.TempDir()}
}

func (b *localBackend) URL() string       { return must(local.URL(b.stateDir)) }
func (b *localBackend) SharedDir() string { return b.shared }

func (b *localBackend) ProviderBlock() string {
	return fmt.Sprintf("local = { state_dir = %q }", b.stateDir)
}

type localProcess struct {
	*process.Process
	args []string
}

// processes finds a cluster's by their command lines, which is not how the product finds them.
func (b *localBackend) processes(cluster string) (found []localProcess) {
	prefix := filepath.Join(b.stateDir, cluster) + "/"
	for _, p := range must(process.Processes()) {
		args, _ := p.CmdlineSlice()
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) }) {
			found = append(found, localProcess{p, args})
		}
	}
	return found
}

func (b *localBackend) signal(cluster string, signal syscall.Signal, match func(args []string) bool) {
	b.t.Helper()
	signalled := false
	for _, p := range b.processes(cluster) {
		if match(p.args) {
			signalled = p.SendSignal(signal) == nil || signalled
		}
	}
	if !signalled {
		b.t.Fatalf("cluster %s has no such process to signal", cluster)
	}
}

func isSupervisor(args []string) bool { return slices.Contains(args, "--supervise") }
func isHead(args []string) bool       { return args[1] == "head" && !isSupervisor(args) }

func (b *localBackend) CrashHead(cluster string) { b.signal(cluster, syscall.SIGKILL, isHead) }

func (b *localBackend) KillHead(cluster string) {
	b.signal(cluster, syscall.SIGKILL, isSupervisor)
	b.signal(cluster, syscall.SIGKILL, isHead)
}

func (b *localBackend) SignalReplica(cluster, replica string, signal syscall.Signal) {
	b.signal(cluster, signal, func(args []string) bool { return args[1] == "replica" && slices.Contains(args, replica) })
}

// Outage puts a link to itself in the place of the specs, since permissions do not stop root.
func (b *localBackend) Outage(cluster string) func() {
	specs := filepath.Join(b.stateDir, cluster, "specs")
	loop := filepath.Join(specs, "outage.json")
	check(os.Symlink(loop, loop))
	return func() { check(os.Remove(loop)) }
}

func (b *localBackend) Replicas(cluster string) (names []string) {
	for _, p := range b.processes(cluster) {
		if p.args[1] == "replica" {
			names = append(names, p.args[len(p.args)-1])
		}
	}
	slices.Sort(names)
	// A replica that is between fork and exec of a worker shows twice.
	return slices.Compact(names)
}

func (b *localBackend) Listeners(cluster string) (addresses []string) {
	for _, p := range b.processes(cluster) {
		for _, c := range must(p.Connections()) {
			if c.Status == "LISTEN" || c.Type == syscall.SOCK_DGRAM || c.Family == syscall.AF_UNIX && c.Laddr.IP != "" {
				addresses = append(addresses, net.JoinHostPort(c.Laddr.IP, strconv.Itoa(int(c.Laddr.Port))))
			}
		}
	}
	return addresses
}

func (b *localBackend) CommandLines(cluster string) (lines []string) {
	for _, p := range b.processes(cluster) {
		lines = append(lines, strings.Join(p.args, " "))
	}
	return lines
}

func (b *localBackend) Fingerprint(string) string {
	var entries []string
	check(filepath.WalkDir(b.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) || entry.Name() == "logs" {
			return filepath.SkipDir
		}
		entries = append(entries, fmt.Sprint(path, must(entry.Info()).ModTime()))
		return err
	}))
	return strings.Join(entries, "\n")
}

func (b *localBackend) Leftovers() []string {
	return append(must(filepath.Glob(filepath.Join(b.stateDir, "*"))), b.CommandLines("")...)
}

// localLab is for the tests that are particular to this backend.
func localLab(t *testing.T) (*lab, *localBackend) {
	l := newLab(t)
	b, isLocal := l.backend.(*localBackend)
	if !isLocal {
		t.Skip("this is particular to the local backend")
	}
	return l, b
}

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

func TestLocalKeysAreTheirOwnersAlone(t *testing.T) {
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
		equal(t, "files with keys: CA, client, scheduler, replica and worker", keys, 5)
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
			equal(t, "folders of the scheduler and the worker", len(must(os.ReadDir(spill))), 2)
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
