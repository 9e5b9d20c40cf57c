package dialect

import (
	"strings"
	"testing"
	"time"
)

func TestSGEDirectives(t *testing.T) {
	const rest = "-l h_rt=49:00:00 -notify -r n"
	for want, request := range map[string]Request{
		"-l mem_free=22889M -q node28 -A a$b;c": {Cores: 1, Queue: "node28", Account: "a$b;c"},
		"-pe smp 4 -l mem_free=5723M -l gpu=2":  {Cores: 4, GPUs: 2},
		"-pe openmp 1 -l h_data=22889M":         {Cores: 1, ParallelEnvironment: "openmp", MemoryResource: "h_data"},
		"-l node=1,big":                         {Cores: 4, GPUs: 2, ResourceSpec: "node=1,big"},
		"-pe smp 4 -l big":                      {Cores: 4, ParallelEnvironment: "smp", ResourceSpec: "big"},
	} {
		request.Memory, request.Walltime = 24e9, 49*time.Hour
		if got := strings.Join(sge{}.Directives(request), " "); got != "-S /bin/bash "+want+" "+rest {
			t.Errorf("got  %s\nwant %s %s", got, want, rest)
		}
	}
}

func TestSGEStatus(t *testing.T) {
	const full = `cannot run in PE "smp" because it only offers 0 slots`
	expectJobs(t, "sge", "status-empty", labRefs("one"), nil)
	// Job 11 is named "x|one", as a site might rename it.
	expectJobs(t, "sge", "status", labRefs("one", "long", "held", "fails", "killed", "no-folder", "done", "paused"), []Job{
		{"1", "1", "one", 1, Running, "", 0},
		{"10", "10", "paused", 1, Running, "", 0},
		{"11", "11", "one", 1, Running, "", 0},
		{"3", "3", "long", 1, Waiting, `(-l h_rt=176400) cannot run in queue "node28" because of cluster queue`, 0},
		{"5", "5", "fails", 1, Impossible, "exit_status of job start = 100", 0},
		{"7", "7", "no-folder", 1, Impossible, `can't open output file "/missing/no-folder.1": No such file or directory`, 0},
		{"4", "4", "held", 1, Held, "held, in the state hqw", 0},
	})
	expectJobs(t, "sge", "status-array", labRefs("many"), []Job{
		{"2.1", "2", "many", 1, Running, "", 0},
		{"2.2", "2", "many", 2, Running, "", 0},
		{"2.3", "2", "many", 3, Waiting, full, 0},
		{"2.4", "2", "many", 4, Waiting, full, 0},
	})
	// With no job waiting, there is no second command.
	expectJobs(t, "sge", "status-cancelled", labRefs("many"), []Job{
		{"2.1", "2", "many", 1, Running, "", 0},
		{"2.2", "2", "many", 2, Ending, "", 0},
	})
}

func TestSGEStatusFailsWithoutAWholeList(t *testing.T) {
	for _, output := range []string{"", "<?xml version='1.0'?>\n<job_info>\n<queue_info>"} {
		if jobs, err := (sge{}).Status(t.Context(), always(0, output, ""), labRefs("one")); err == nil {
			t.Errorf("%q: got %+v and no error", output, jobs)
		}
	}
}

func TestSGECancelFailsIfAnyJobIsSpared(t *testing.T) {
	said := "denied: job \"1\" does not exist\nalice - you do not have the necessary privileges to delete the job \"2\"\n"
	if err := (sge{}).Cancel(t.Context(), always(1, said, ""), []Job{{ID: "1"}, {ID: "2"}}); err == nil {
		t.Error("got no error")
	}
}
