package dialect

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestSlurmDirectives(t *testing.T) {
	const rest = "--time=49:00:00 --export=NONE --no-requeue"
	for want, request := range map[string]Request{
		"--nodes=1 --ntasks=1 --cpus-per-task=4 --mem=22889M --gres=gpu:2":      {GPUs: 2},
		"--nodes=1 --ntasks=1 --cpus-per-task=4 --mem-per-cpu=5723M":            {MemoryPerCPU: true},
		`--nodes=1 --exclusive -C big --partition=node28 --account="a b$c#d;e"`: {ResourceSpec: "--exclusive -C big", GPUs: 2, Queue: "node28", Account: "a b$c#d;e"},
	} {
		request.Cores, request.Memory, request.Walltime = 4, 24e9, 49*time.Hour
		if got := strings.Join(slurm{}.Directives(request), " "); got != want+" "+rest {
			t.Errorf("got  %s\nwant %s %s", got, want, rest)
		}
	}
}

func TestSlurmChecksTheLargestNodeOfAnyPartitionNamed(t *testing.T) {
	run := always(0, "short*|30:00|UNLIMITED|16|1|(null)\n"+
		"gpu|1-00:00:00|UNLIMITED|64|512000|gpu:a100:2(S:0),gpu:1g.5gb:3(S:1),shard:80\n"+
		"gpu|1-00:00:00|UNLIMITED|32|64000|gpu:4\n", "")
	for _, test := range []struct {
		request Request
		want    string
	}{
		{Request{Walltime: time.Hour}, "queue short allows at most 00:30:00, and walltime is 01:00:00"},
		{Request{GPUs: 1}, "queue short allows at most 0 GPUs, and gpus is 1"},
		{Request{Memory: 1 << 40}, ""},
		{Request{Queue: "short,gpu", Walltime: time.Hour, Cores: 64, GPUs: 5}, ""},
		{Request{Queue: "gpu", GPUs: 6}, "queue gpu allows at most 5 GPUs, and gpus is 6"},
	} {
		refusal, _ := errors.AsType[Refusal](slurm{}.Check(t.Context(), run, test.request))
		if refusal.Message != test.want {
			t.Errorf("%+v: got %q, want %q", test.request, refusal.Message, test.want)
		}
	}
}

// These need an accounting database or a site's plugin, which the lab has not.
func TestSlurmRefusalsOfSites(t *testing.T) {
	const failed = "sbatch: error: Batch job submission failed: "
	const policy = failed + "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	for _, test := range []struct {
		said, verdict string
		mends         bool
	}{
		{"sbatch: error: QOSMaxSubmitJobPerUserLimit\n" + policy, "full", false},
		{"sbatch: error: AssocMaxSubmitJobLimit\n" + policy, "full", false},
		{policy, "full", false},
		{"sbatch: error: QOSMaxWallDurationPerJobLimit\n" + policy, "refused", false},
		{"sbatch: error: --mem is not supported here\n" + failed + "Unspecified error", "refused", true},
		{failed + "Socket timed out on send/recv operation", "error", false},
	} {
		_, err := slurm{}.Submit(t.Context(), always(1, "", test.said), Submission{})
		refusal, _ := errors.AsType[Refusal](err)
		if verdict(err) != test.verdict || !strings.Contains(err.Error(), test.said) || strings.Contains(refusal.Mend, "batch.memory_per_cpu") != test.mends {
			t.Errorf("got %#v, want %+v", err, test)
		}
	}
}

func TestSlurmStatus(t *testing.T) {
	const left = 59*time.Minute + 54*time.Second
	expectJobs(t, "slurm", "status-empty", labRefs("one"), nil)
	expectJobs(t, "slurm", "status", labRefs("one", "long", "held", "fails", "killed", "no-folder", "done", "paused"), []Job{
		{"2", "2", "long", 1, Impossible, "PartitionTimeLimit", 0},
		{"7", "7", "done", 1, Ended, "COMPLETED", 0},
		{"4", "4", "fails", 1, Ended, "FAILED with exit code 3", 0},
		{"5", "5", "killed", 1, Ended, "FAILED, killed by signal 9", 0},
		{"6", "6", "no-folder", 1, Ended, "FAILED: JobLaunchFailure", 0},
		{"3", "3", "held", 1, Held, "JobHeldUser", 0},
		{"1", "1", "one", 1, Running, "", left},
		{"8", "8", "paused", 1, Running, "SUSPENDED", left},
	})
	// The jobs above are still listed in these two.
	expectJobs(t, "slurm", "status-array", labRefs("many"), []Job{
		{"9_3", "9", "many", 3, Waiting, "Resources", 0},
		{"9_4", "9", "many", 4, Waiting, "Resources", 0},
		{"9_1", "9", "many", 1, Running, "", left + time.Second},
		{"9_2", "9", "many", 2, Running, "", left + time.Second},
	})
	// Tasks 3 and 4 were cancelled while they waited.
	expectJobs(t, "slurm", "status-cancelled", labRefs("many"), []Job{
		{"9_2", "9", "many", 2, Ending, "COMPLETING", 0},
		{"9_1", "9", "many", 1, Running, "", left + time.Second},
	})
}

func TestSlurmStatusKnowsANameThatTheSiteAddedTo(t *testing.T) {
	for name, want := range map[string]int{"one": 1, "x|one": 1, "one|x": 1, "ONE": 0, "on": 0} {
		jobs, err := slurm{}.Status(t.Context(), always(0, "1|RUNNING|59:50|0|normal|None|"+name+"\n", ""), labRefs("one"))
		if err != nil || len(jobs) != want || want > 0 && jobs[0].Name != "one" {
			t.Errorf("%s: got %+v, %v; want %d jobs", name, jobs, err, want)
		}
	}
}

func TestSlurmCallsImpossibleOnlyWhatWaitingCannotMend(t *testing.T) {
	for want, reasons := range map[State][]string{
		Impossible: {"PartitionConfig", "QOSMaxWallDurationPerJobLimit", "AssocMaxMemPerNode", "QOSMinCpuNotSatisfied"},
		Held:       {"JobHeldAdmin", "launch failed requeued held", "job requeued in held state"},
		Waiting:    {"Priority", "PartitionDown", "QOSMaxNodePerUserLimit", "AssocGrpCpuLimit", "ReqNodeNotAvail, Reserved for maintenance"},
	} {
		for _, reason := range reasons {
			if got := slurmPending(reason, "normal"); got != want {
				t.Errorf("%s: got state %d, want %d", reason, got, want)
			}
		}
	}
	if got := slurmPending("PartitionTimeLimit", "node28,normal"); got != Waiting {
		t.Errorf("a job that has another partition: got state %d", got)
	}
}
