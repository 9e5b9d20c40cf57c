//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// noWorkers makes jobs that run, and cost the machine nothing.
const noWorkers = `wait_for_ready = false
batch = { prologue = ["echo >>%s/started", "exec sleep 600"] }`

func (s *step) plansScript(pool, pattern string) *step {
	s.ConfigPlanChecks.PreApply = append(s.ConfigPlanChecks.PreApply,
		plancheck.ExpectKnownValue("dask_worker_pool."+pool, tfjsonpath.New("job_script"), knownvalue.StringRegexp(loosely(pattern))))
	return s
}

func TestPBSJobsOf36CoresAreSubmittedOnceAndStay(t *testing.T) {
	l, b := batchLab(t, "pbs")
	counted := cluster(onBatch(commands(b.wrap(submitProgram, ""))))
	shape := func(processes int) string {
		return pool("cpu", fmt.Sprintf("cores = 36\nprocesses = %d\nmemory = \"109GB\"", processes))
	}
	l.run(
		l.step(counted, shape(18), autoscaler("cpu", 0, 4, "")).then(func() {
			equal(t, "submissions before any task", len(b.calls(submitProgram)), 0)
			c := l.client()
			c.do("future = c.submit(held, 1)\nuntil(runs)")
			l.awaitSize("cpu", 1)
			equal(t, "workers", l.status().Workers, 18)
			c.expect(`Event("go").set(); future.result()`, "1")
			c.close()
			l.awaitSize("cpu", 0)
			equal(t, "submissions for the first task", len(b.calls(submitProgram)), 1)
		}),
		l.step(counted, shape(9), autoscaler("cpu", 1, 4, "")).quietly().then(func() {
			before := l.workers()
			equal(t, "workers when apply returns", len(before), 9)
			time.Sleep(idleRounds)
			equal(t, "workers", l.workers(), before)
			equal(t, "submissions in all", len(b.calls(submitProgram)), 2)
		}),
	)
}

func TestBatchSevenByFourStaysOnAQueueWhoseLimitsAreNamed(t *testing.T) {
	l, b := batchLab(t)
	counted := cluster(onBatch(commands(b.wrap(submitProgram, ""))))
	on := func(cores int, settings string) string {
		return pool("cpu", fmt.Sprintf("replicas = 1\ncores = %d\nmemory = \"24GB\"\nbatch = { %s }", cores, settings))
	}
	wrongCores := l.step(counted, on(56, `queue = "node28"`)).fails("launch_refused.*node28.*28.*56")
	if backendName == "pbs" {
		wrongCores = l.step(counted, on(4, `queue = "node28"`)).fails("launch_refused.*queue node28 needs at least 28 cores a job, and cores is 4")
	}
	fitting := on(28, `queue = "node28", walltime = "48h"`)
	var before []string
	l.run(
		wrongCores,
		l.step(counted, on(28, `queue = "nope"`)).fails("there is no queue nope.*node28"),
		l.step(counted, fitting).plansScript("cpu", onSystem("--mem=22889M", "ncpus=28:mem=22889mb", "-pe smp 28")).quietly().
			has("dask_worker_pool.cpu", "processes", "7", "threads", "4", "worker_memory_bytes", "3428571428").then(func() {
			before = l.workers()
			l.client().expect(`list(c.run(lambda dask_worker: [dask_worker.state.nthreads, os.environ["OMP_NUM_THREADS"]]).values())`,
				"["+strings.Repeat(`[4, "1"], `, 6)+`[4, "1"]]`)
		}),
		l.step(counted, on(28, `queue = "node28", walltime = "49h"`)).fails("queue node28 allows at most 48:00:00, and walltime is 49:00:00"),
		l.step(counted, fitting).plansNothing().then(func() {
			equal(t, "the workers", l.workers(), before)
			equal(t, "submissions", len(b.calls(submitProgram)), 1)
		}),
	)
}

func TestBatchAJobThatDiesAtStartSaysWhy(t *testing.T) {
	l, _ := batchLab(t)
	dying := func(name, prologue string) string {
		return pool(name, fmt.Sprintf("replicas = 1\nwait_for_ready = false\nbatch = { prologue = [%q] }", prologue))
	}
	s := l.step(cluster(""), dying("module", "echo no such module >&2; exit 3"), dying("limit", "ulimit -v 300000")).then(func() {
		l.awaitIncident("replica_failed in pool .module.*ended before it was ready.*no such module.*exited with code 3")
		l.awaitIncident("in pool .limit.*limits on processes and virtual memory")
		l.await("both pools fail", func(s *spec.Status) bool {
			return spec.FirstFailure(spec.OfPool(s.Problems, "module")) != nil && spec.FirstFailure(spec.OfPool(s.Problems, "limit")) != nil
		})
	})
	s.ExpectNonEmptyPlan = true
	l.run(s)
}

func TestBatchAJobThatCanNeverRunOrIsHeldIsAProblem(t *testing.T) {
	l, b := batchLab(t, "slurm", "pbs")
	with := func(settings string) string { return pool("cpu", "replicas = 1\n"+settings) }
	held := fmt.Sprintf("batch = { directives = [%q] }", onSystem("--hold", "-h", ""))
	l.run(
		l.step(cluster(""), with(onSystem(`batch = { queue = "node28", directives = ["--time=49:00:00"] }`, `memory = "999TB"`, ""))).
			fails("launch_refused.*can never run: "+onSystem("Partition(TimeLimit|Config)", "Can Never Run: Insufficient amount of resource: mem", "")),
		l.step(cluster(""), with(held)).after(func() {
			l.eventually("that job is cancelled", func() bool { return len(b.jobs()) == 0 })
		}).fails("replica_held.*is held"),
		l.step(cluster("")).after(func() {
			jobs := b.jobs()
			equal(t, "held jobs, which are not evaded by submitting others", len(jobs), 1)
			b.asUser(onSystem("scontrol release ", "qrls ", "") + jobs[0])
			l.awaitSize("cpu", 1)
			equal(t, "problems after its release", l.status().Problems, nil)
		}),
	)
}

func TestBatchJobsThatWaitShowTheQueuesReasonAndKeepToTheCap(t *testing.T) {
	l, b := batchLab(t, "slurm")
	counted := cluster(onBatch(commands(b.wrap(submitProgram, ""), b.wrap(statusProgram, ""))))
	deferred := func(replicas, limit int) string {
		return pool("cpu", fmt.Sprintf("replicas = %d\ntimeouts = { create = \"5s\", update = \"3s\" }\n"+
			`batch = { directives = ["--begin=now+1hour"], max_queued = %d }`, replicas, limit))
	}
	l.run(
		l.step(counted, deferred(120, 100)).warns("replicas_pending.*waits: BeginTime").then(func() {
			equal(t, "jobs", len(b.jobs()), 100)
			equal(t, "submissions", len(b.calls(submitProgram)), 1)
			matches(t, "the last replica's reason", l.status().Pool("cpu").Replicas[119].Reason, "100 jobs waiting and max_queued is 100")

			before, began := len(b.calls(statusProgram)), time.Now()
			time.Sleep(3 * time.Second)
			if queries := len(b.calls(statusProgram)) - before; queries > int(time.Since(began).Seconds())+1 {
				t.Errorf("%d status queries in %s, at one a second", queries, time.Since(began))
			}
		}),
		l.step(counted, deferred(120, 110)).then(func() { l.eventually("the new cap holds", func() bool { return len(b.jobs()) == 110 }) }),
		l.step(counted, deferred(2, 110)).then(func() { l.eventually("the rest are cancelled", func() bool { return len(b.jobs()) == 2 }) }),
	)
}

func TestBatchAllJobsRunInTheEndUnderASitesQuota(t *testing.T) {
	l, b := batchLab(t)
	quota := b.wrap(submitProgram, fmt.Sprintf(`touch accepted started
asked=$(grep -oP '(=| )1-\K\d+' <<<"$*" || echo 1)
if (($(wc -l <accepted) - $(wc -l <started) + asked > 10)); then echo >>refused; %s; fi
seq $asked >>accepted`, onSystem(
		`echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1`,
		`echo "qsub: would exceed queue generic's per-user limit" >&2; exit 38`,
		`echo "Unable to run job: job rejected: only 10 jobs are allowed per user (current job count: 10)." >&2; exit 25`)))
	l.run(l.step(cluster(onBatch(commands(quota))), pool("cpu", "replicas = 25\n"+fmt.Sprintf(noWorkers, b.shared))).then(func() {
		l.eventually("all 25 run", func() bool { return len(b.lines("started")) == 25 })
		equal(t, "incidents", l.status().Incidents, nil)
		if refused := len(b.lines("refused")); refused == 0 || refused > 4 {
			t.Errorf("%d submissions were refused", refused)
		}
	}))
}

func TestBatchABannerBeforeTheIDCostsNoOtherJob(t *testing.T) {
	l, b := batchLab(t)
	other := b.asUser(fmt.Sprintf("printf '#!/bin/sh\\ntrue\\n' | %s -o /dev/null", onSystem("sbatch --parsable --hold", "qsub -h", "qsub -terse -h")))
	banner := b.wrap(submitProgram, fmt.Sprintf("echo 'Welcome: 3 jobs, 4096 hours left'; echo 4096; echo %s", other))
	l.run(
		l.step(cluster(onBatch(commands(banner))), pool("cpu", "replicas = 2")).quietly(),
		l.step().then(func() {
			matches(t, "the other job", b.asUser(onSystem("squeue -h -o %T -j ", "qstat -f ", "qstat -j ")+other), onSystem("PENDING", "job_state = H", "job_number"))
			b.asUser(cancelProgram.String() + " " + other)
		}),
	)
}

func TestSlurmASiteThatRefusesMemIsQuotedAndMemoryPerCPUMendsIt(t *testing.T) {
	l, b := batchLab(t, "slurm")
	site := cluster(onBatch(commands(b.wrap(submitProgram,
		`if grep -q -e --mem= "${@: -1}"; then echo "sbatch: error: --mem is not allowed on this cluster" >&2; exit 1; fi`))))
	l.run(
		l.step(site, pool("cpu", "replicas = 1")).fails("launch_refused.*--mem is not allowed on this cluster.*batch.memory_per_cpu"),
		l.step(site, pool("cpu", "replicas = 1\nbatch = { memory_per_cpu = true }")).plansScript("cpu", "--mem-per-cpu=954M").quietly(),
	)
}

func TestBatchAFailedOrEmptyStatusIsNotJobsGone(t *testing.T) {
	l, b := batchLab(t)
	status := b.wrap(statusProgram, "[ -e empty ] && exit 0\n[ -e down ] && echo cannot connect >&2 && exit 1")
	during := func(fault string, look func()) {
		flag := filepath.Join(b.shared, fault)
		check(os.WriteFile(flag, nil, 0o644))
		before := len(b.calls(statusProgram))
		l.eventually("the head has asked several times", func() bool { return len(b.calls(statusProgram)) > before+5 })
		look()
		check(os.Remove(flag))
	}
	l.run(l.step(cluster(onBatch(commands(status))), pool("cpu", "replicas = 2")).then(func() {
		before := l.workers()
		during("empty", func() {})
		during("down", func() { matches(t, "the problem", l.awaitProblem(spec.BackendFailing), "cannot connect") })
		l.await("the problem is over", func(s *spec.Status) bool { return len(s.Problems) == 0 })
		equal(t, "the workers", l.workers(), before)
		equal(t, "starts", len(l.decisions("cpu", "start")), 2)
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

func TestBatchACrashBetweenSubmittingAndRecordingLeavesNoOrphan(t *testing.T) {
	l, b := batchLab(t)
	crash := b.wrap(submitProgram, fmt.Sprintf(`if mkdir crashed 2>/dev/null; then cd; %s "$@"; kill -KILL $PPID; exit; fi`, submitProgram))
	l.run(l.step(cluster(onBatch(commands(crash))), pool("cpu", "replicas = 2")).then(func() {
		l.awaitIncident("head_restarted")
		equal(t, "submissions", len(b.calls(submitProgram)), 1)
		equal(t, "replicas", len(b.Replicas(clusterName)), 2)
	}))
}

func TestBatchACancelledJobDrainsAndIsReplaced(t *testing.T) {
	l, b := batchLab(t)
	l.run(l.step(cluster(noFailures), pool("doomed", "replicas = 1"), pool("other", "replicas = 1\nbatch = { prologue = [\"true\"] }")).then(func() {
		c, first := l.client(), b.Replicas(clusterName)[0]
		c.scatterEverywhere()
		id := c.text(fmt.Sprintf(`next(id for name, id in c.run(lambda dask_worker: (dask_worker.name, os.environ[%q])).values() if name.startswith("doomed"))`,
			onSystem("SLURM_JOB_ID", "PBS_JOBID", "JOB_ID")))
		b.asUser(cancelProgram.String() + " " + id)
		l.eventually("it is gone", func() bool { return !slices.Contains(b.Replicas(clusterName), first) })
		l.awaitSize("doomed", 1)
		c.expectScatteredData()
	}))
}

// The times are half of the scenario's.
func TestBatchWorkOutlivesSeveralWalltimes(t *testing.T) {
	l, _ := batchLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 4\nbatch = { walltime = \"1m\" }")).then(func() {
		c, first := l.client(), l.backend.Replicas(clusterName)
		// It names no worker, since on a slow machine the first may be draining by now.
		c.do(`kept = {i: c.scatter(f"only on {i}") for i in range(4)}
def step(i, data):
    distributed.Queue("runs-go").put(i)
    time.sleep(2)
    return i
futures = [c.submit(step, i, kept[i % 4]) for i in range(240)]`)
		for _, part := range []int{80, 160, 240} {
			c.do(fmt.Sprintf("while sum(f.done() for f in futures) < %d: time.sleep(0.5)", part))
		}
		c.expect("[sum(c.gather(futures)), runs(), warned]", "[28680, 240, []]")
		c.expectScatteredData()
		equal(t, "incidents", l.status().Incidents, nil)
		if starts := len(l.decisions("cpu", "start")); starts < 12 || slices.Contains(l.backend.Replicas(clusterName), first[0]) {
			t.Errorf("there were %d starts, which is not three lives of 4 jobs", starts)
		}
	}))
}
