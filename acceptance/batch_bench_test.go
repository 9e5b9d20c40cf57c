//go:build unix

package acceptance

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch"
	"github.com/daskform/terraform-provider-dask/internal/manage"
)

const (
	firstResultRounds = 7
	// slowRounds are those of killed jobs and of memory.
	slowRounds = 3
	manyJobs   = 100
	// replacementBound is twice the time that dask-jobqueue waits for a lost worker.
	replacementBound = 30 * time.Second
	queryWindow      = 30 * time.Second
	// knownDuration tells both schedulers what a long task's first run would have taught them. It is both HCL and Python.
	knownDuration = `{"distributed.scheduler.default-task-durations.sleep": "1h"}`
)

// order is what both sides are asked for. An adaptive one has between least and jobs.
type order struct {
	cores, processes, jobs, least int
	adaptive, deferred            bool
}

func (o order) memory() string { return fmt.Sprint(2*o.cores, "GB") }

func (o order) directives() string {
	if o.deferred {
		return `["--begin=now+1hour"]`
	}
	return "[]"
}

// contender is one side: a Python on the login node, and a journal in which Slurm's commands and the jobs stamp the time.
type contender struct {
	*client
	dir   string
	start func(order)
	stop  func()
	// figures has the samples for each row of the table.
	figures map[string][]float64
}

// stamp is a line of a journal. Only those of a job's script have a job and a pid.
type stamp struct {
	at  float64
	job string
	pid int32
}

func epochSeconds() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func newContender(site *batchBackend, name string) *contender {
	c := &contender{dir: filepath.Join(site.shared, name), figures: map[string][]float64{}}
	site.asUser("mkdir " + shellescape.Quote(c.dir) + " && touch " + shellescape.Quote(c.path("journal")))
	for _, program := range []string{"sbatch", "squeue"} {
		wrapper := fmt.Sprintf("#!/bin/bash\n%s\n%s \"$@\"\ncode=$?\n%s\nexit $code\n",
			c.stamping(program, ""), must(exec.LookPath(program)), c.stamping(program+"-returned", ""))
		check(os.WriteFile(c.path(program), []byte(wrapper), 0o755))
	}
	for _, source := range []string{"testdata/client.py", "testdata/peers.py", "testdata/jobqueue_peer.py", daskctlPath()} {
		check(os.WriteFile(c.path(filepath.Base(source)), must(os.ReadFile(source)), 0o755))
	}
	return c
}

func (c *contender) path(name string) string { return filepath.Join(c.dir, name) }

func (c *contender) stamping(event, details string) string {
	return fmt.Sprintf("echo %s $EPOCHREALTIME %s >>%s", event, details, shellescape.Quote(c.path("journal")))
}

func (c *contender) prologue() string {
	return string(must(json.Marshal([]string{c.stamping("script", "$SLURM_JOB_ID $$")})))
}

// logIn starts the contender's Python as the ordinary user, behind any launcher.
func (c *contender) logIn(l *lab, launcher ...string) {
	command := fmt.Sprintf(`cd %s && PATH="$PWD:$PATH" exec %s`, shellescape.Quote(c.dir), shellescape.QuoteCommand(append(launcher, python, "client.py")))
	// The login shell's banner must not pass for an answer.
	c.client = l.startClient(exec.Command("ssh", "-F", os.Getenv("LAB_SSH_CONFIG"), "login1", "bash -lc "+shellescape.Quote(command+" >&3")+" 3>&1 >&2"))
	// On PYTHONPATH, it would reach one side's workers and not the other's.
	c.do(fmt.Sprintf("sys.path.append(%q)\nfrom jobqueue_peer import *\nfrom peers import first_result", os.Getenv("LAB_JOBQUEUE")))
}

func ourContender(l *lab, site *batchBackend) *contender {
	c := newContender(site, "ours")
	head := cluster(fmt.Sprintf("batch = { commands = { sbatch = [%q], squeue = [%q] } }\nconfig = %s", c.path("sbatch"), c.path("squeue"), knownDuration))
	terraform := l.cli(head)
	terraform.apply()
	// With no SSH in its id, the Client needs no tunnel.
	direct := manage.Cluster{Site: must(batch.Config{StateDir: site.stateDir}.Open(backendName, backend.Runtime{})), Name: clusterName}
	c.logIn(l, c.path("daskctl"), "run", direct.ID().String(), "--")
	c.start = func(o order) {
		settings := fmt.Sprintf("cores = %d\nprocesses = %d\nmemory = %q\nwait_for_ready = false\nbatch = { prologue = %s, directives = %s }\n",
			o.cores, o.processes, o.memory(), c.prologue(), o.directives())
		if o.adaptive {
			terraform.write(head, pool("cpu", settings), autoscaler("cpu", o.least, o.jobs, "idle_timeout = null"))
		} else {
			terraform.write(head, pool("cpu", settings+fmt.Sprint("replicas = ", o.jobs)))
		}
		terraform.apply()
	}
	c.stop = func() {
		terraform.write(head)
		terraform.apply()
	}
	return c
}

func theirContender(l *lab, site *batchBackend) *contender {
	c := newContender(site, "theirs")
	c.logIn(l)
	c.start = func(o order) {
		c.do(fmt.Sprintf("c = open_jobqueue(%d, json.loads('%t'), %d, %s, cores=%d, processes=%d, memory=%q, job_script_prologue=%s, job_extra_directives=%s)",
			o.jobs, o.adaptive, o.least, knownDuration, o.cores, o.processes, o.memory(), c.prologue(), o.directives()))
	}
	c.stop = func() { c.do("close_jobqueue(c)") }
	return c
}

func (c *contender) stamps(event string, since float64) (found []stamp) {
	for line := range strings.Lines(string(must(os.ReadFile(c.path("journal"))))) {
		var name string
		var s stamp
		if _, _ = fmt.Sscan(line, &name, &s.at, &s.job, &s.pid); name == event && s.at >= since {
			found = append(found, s)
		}
	}
	return found
}

// awaitJob returns the newest job, once all of its workers have joined.
func (c *contender) awaitJob(o order, since float64) stamp {
	c.lab.eventually("a job starts", func() bool { return len(c.stamps("script", since)) > 0 })
	c.do(fmt.Sprintf("until(lambda: len(set(c.nthreads()) - known) == %d)\nknown = set(c.nthreads())", o.processes))
	jobs := c.stamps("script", since)
	return jobs[len(jobs)-1]
}

func (c *contender) note(row string, value float64) { c.figures[row] = append(c.figures[row], value) }

// contest gives both sides the same turns, and collects the table.
type contest struct {
	lab   *lab
	site  *batchBackend
	sides []*contender
	rows  []string
}

func (c *contest) report(row, unit, target string) {
	ours, theirs := median(c.sides[0].figures[row]), median(c.sides[1].figures[row])
	cell := func(value float64) string {
		if math.IsInf(value, 1) {
			return fmt.Sprint("never (not in ", replacementBound, ")")
		}
		if unit == "s" {
			return fmt.Sprintf("%.2f s", value)
		}
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	ratio := ""
	if theirs > 0 && !math.IsInf(ours+theirs, 1) {
		ratio = fmt.Sprintf("%.2g", ours/theirs)
	}
	c.rows = append(c.rows, strings.Join([]string{row, strconv.Itoa(len(c.sides[0].figures[row])), cell(ours), cell(theirs), ratio, target}, "\t"))
}

// queued counts the jobs that Slurm has not yet let go of.
func (c *contest) queued() int {
	return len(strings.Fields(string(must(exec.Command("squeue", "--array", "--noheader", "--format=%i").Output()))))
}

// stop leaves the machine to the next turn.
func (c *contest) stop(sides ...*contender) {
	for _, side := range sides {
		side.stop()
	}
	c.lab.eventually("the queue is empty", func() bool { return c.queued() == 0 })
}

// firstResult takes the queue's delay to be from sbatch's return to the prologue.
// That puts our login shell, and what Slurm does for --export=NONE, on the queue's side, so the delay has a row too.
func (c *contest) firstResult() {
	const total, delay, net = "first result from zero workers", "  the queue's delay in it", "  net of that delay"
	for range firstResultRounds {
		for _, side := range c.sides {
			began := epochSeconds()
			side.start(order{cores: 1, processes: 1, jobs: 1, adaptive: true})
			var took float64
			side.eval(&took, "first_result(c)")
			waited := side.stamps("script", began)[0].at - side.stamps("sbatch-returned", began)[0].at
			side.note(total, took)
			side.note(delay, waited)
			side.note(net, took-waited)
			c.stop(side)
		}
	}
	c.report(total, "s", "")
	c.report(delay, "s", "")
	c.report(net, "s", "a ratio of at most 0.5")
}

func (c *contest) submissions(how string, adaptive bool) {
	row := fmt.Sprintf("sbatch calls for %d jobs, %s", manyJobs, how)
	for turn, side := range c.sides {
		began := epochSeconds()
		side.start(order{cores: 1, processes: 1, jobs: manyJobs, adaptive: adaptive, deferred: true})
		if adaptive {
			side.do(fmt.Sprintf("tasks = long_tasks(c, %d)", manyJobs))
		}
		c.lab.eventually(row+" are made by "+filepath.Base(side.dir), func() bool { return c.queued() == (turn+1)*manyJobs })
		side.note(row, float64(len(side.stamps("sbatch", began))))
	}
	c.report(row, "", "at most 3")
}

func (c *contest) statusQueries() {
	const row = "  squeue calls a minute while they wait"
	began := epochSeconds()
	time.Sleep(queryWindow)
	for _, side := range c.sides {
		side.note(row, float64(len(side.stamps("squeue", began)))/queryWindow.Minutes())
	}
	c.report(row, "", "one each status_interval")
}

func (c *contest) killedJob(scancel string, processes int) {
	row := fmt.Sprintf("from %s to sbatch, processes = %d", scancel, processes)
	victims, ready := map[*contender]stamp{}, map[*contender]time.Time{}
	// Without adapt(), dask-jobqueue replaces no job.
	o := order{cores: processes, processes: processes, jobs: 1, least: 1, adaptive: true}
	for _, side := range c.sides {
		began := epochSeconds()
		side.do("known = set()")
		side.start(o)
		victims[side], ready[side] = side.awaitJob(o, began), time.Now()
	}
	for range slowRounds {
		for _, side := range c.sides {
			if slices.Contains(side.figures[row], math.Inf(1)) {
				continue // it has no job left to kill
			}
			time.Sleep(6*time.Second - time.Since(ready[side])) // a replica that dies sooner than this counts as a failed start
			killed := must(strconv.ParseFloat(c.site.asUser("echo $EPOCHREALTIME; "+scancel+" "+victims[side].job), 64))
			for len(side.stamps("sbatch", killed)) == 0 && epochSeconds() < killed+replacementBound.Seconds() {
				time.Sleep(50 * time.Millisecond)
			}
			if calls := side.stamps("sbatch", killed); len(calls) == 0 {
				side.note(row, math.Inf(1))
			} else {
				side.note(row, calls[0].at-killed)
				victims[side], ready[side] = side.awaitJob(o, killed), time.Now()
			}
		}
	}
	c.stop(c.sides...)
	c.report(row, "s", "within 2 s")
}

func (c *contest) memory() {
	o := order{cores: 36, processes: 9, jobs: 1}
	stages := [][2]string{{"PSS of a 9-process job, idle", "pass"}, {"  after 500 plain tasks", "plain_work(c)"}, {"  after dask.array work", "array_work(c)"}}
	for range slowRounds {
		for _, side := range c.sides {
			began := epochSeconds()
			side.do("known = set()")
			side.start(o)
			script := side.awaitJob(o, began).pid
			var workers []int32
			side.eval(&workers, "list(c.run(os.getpid).values())")
			for _, stage := range stages {
				side.do(stage[1])
				time.Sleep(time.Second) // for the workers to drop the results
				pids := family(script)
				if slices.ContainsFunc(workers, func(pid int32) bool { return !slices.Contains(pids, pid) }) {
					c.lab.t.Fatalf("the workers %v are not all among the job's processes %v", workers, pids)
				}
				side.note(stage[0], proportionalMiB(pids))
			}
			c.stop(side)
		}
	}
	for _, stage := range stages {
		c.report(stage[0], "MiB", "a ratio of at most 0.5")
	}
}

// family is a process and all that descend from it.
func family(pid int32) []int32 {
	pids := []int32{pid}
	children, _ := must(process.NewProcess(pid)).Children() // having none is an error
	for _, child := range children {
		pids = append(pids, family(child.Pid)...)
	}
	return pids
}

var pssLine = regexp.MustCompile(`(?m)^Pss: +(\d+) kB`)

func proportionalMiB(pids []int32) (total float64) {
	for _, pid := range pids {
		rollup := must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))
		total += must(strconv.ParseFloat(string(pssLine.FindSubmatch(rollup)[1]), 64)) / 1024
	}
	return total
}

// BenchmarkBesideJobqueue takes turns with dask-jobqueue on one Slurm. Each side has its
// defaults, and its scheduler and its Client on the login node, as one user with one Python.
func BenchmarkBesideJobqueue(b *testing.B) {
	l, site := batchLab(b, "slurm")
	c := &contest{
		lab: l, site: site, sides: []*contender{ourContender(l, site), theirContender(l, site)},
		rows: []string{"MEDIAN\tROUNDS\tOURS\tJOBQUEUE\tRATIO\tTARGET"},
	}
	// A failure still shows what was measured before it.
	defer func() { printTable(c.rows...) }()

	c.firstResult()
	c.submissions("asked for by number", false)
	c.statusQueries()
	c.stop(c.sides...)
	c.submissions("autoscaled for as many long tasks", true)
	for _, side := range c.sides {
		side.do("c.cancel(tasks)")
	}
	c.stop(c.sides...)
	for _, processes := range []int{1, 2} {
		c.killedJob("scancel", processes)
		c.killedJob("scancel --signal=KILL --full", processes)
	}
	c.memory()
}
