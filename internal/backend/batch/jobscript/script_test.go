//go:build unix

package jobscript

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func poolWith(job spec.Job) *spec.Pool {
	return &spec.Pool{Shape: spec.Shape{Cores: 1.5, Memory: "24GB"}, Batch: &spec.BatchPool{Job: job}}
}

func TestEachTaskOfAnArrayRunsItsOwnReplicaOnce(t *testing.T) {
	for system, variable := range map[string]string{"slurm": "SLURM_ARRAY_TASK_ID", "pbs": "PBS_ARRAY_INDEX", "sge": "SGE_TASK_ID"} {
		dir := filepath.Join(t.TempDir(), "it's $(a) `b`")
		script := filepath.Join(dir, "job.sh")
		for _, sub := range []string{"logs", "replicas/a-2"} {
			if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		text := Replicas(Place{System: system, Folder: dir, Daskd: "echo", Prologue: []string{"set -- x; cd /"}}, poolWith(spec.Job{}), []string{"a-1", "a-2"})
		if err := os.WriteFile(script, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		// The first task's replica has no folder, as after it was forgotten.
		for _, task := range []struct {
			index string
			runs  bool
		}{{"1", false}, {"2", true}, {"2", false}} {
			cmd := exec.Command("bash", script)
			cmd.Env = []string{variable + "=" + task.index, "HOME=" + dir, "PATH=" + os.Getenv("PATH")}
			if err := cmd.Run(); (err == nil) != task.runs {
				t.Errorf("%s: task %s ended with %v", system, task.index, err)
			}
		}
		log, _ := os.ReadFile(filepath.Join(dir, "logs", "replica.a-2.log"))
		if want := fmt.Sprintf("replica --batch %s:%s a-2\n", system, dir); string(log) != want {
			t.Errorf("%s ran %q, want %q", system, log, want)
		}
	}
}

func TestAUsersDirectiveStandsWhereItWins(t *testing.T) {
	for system, tc := range map[string]struct {
		job  spec.Job
		want string
	}{
		"slurm": {
			spec.Job{Directives: []string{" #SBATCH --time=5 "}, SkipDirectives: []string{"--export", "requeue"}},
			"#SBATCH --cpus-per-task=2\n#SBATCH --mem=22889M\n#SBATCH --time=01:00:00\n#SBATCH --time=5\n\n",
		},
		"pbs": {spec.Job{Directives: []string{"-q long"}}, "#!/bin/bash -l\n#PBS -q long\n"},
	} {
		pool := poolWith(tc.job)
		if script := Preview(system, pool); !strings.Contains(script, tc.want) {
			t.Errorf("%s lacks %q:\n%s", system, tc.want, script)
		}
		if OfPool(dialect.All[system], pool).IsPlain() {
			t.Errorf("%s: its limits would be checked against what it does not ask for", system)
		}
	}
}

func TestSettingsThatASystemWouldMisreadAreRefused(t *testing.T) {
	for want, s := range map[string]spec.Spec{
		`batch.account: Grid Engine takes no '#'`:   poolWith(spec.Job{Account: "a#b"}),
		`batch.queue: Grid Engine takes no ' '`:     poolWith(spec.Job{Queue: "a -l b"}),
		`batch.directives: -N cannot be set`:        poolWith(spec.Job{Directives: []string{"-V -N mine"}}),
		`"#PBS -m n" is not an option of qsub`:      poolWith(spec.Job{Directives: []string{"#PBS -m n"}}),
		`it sets a walltime`:                        poolWith(spec.Job{ResourceSpec: "h_vmem=2G,h_rt=0:30:00"}),
		`batch.memory_per_cpu: it does not apply`:   poolWith(spec.Job{MemoryPerCPU: true}),
		`"--mem" is in none of the job's`:           poolWith(spec.Job{SkipDirectives: []string{"--mem"}}),
		`"sbatch" is never run; the commands are`:   &spec.Cluster{Batch: &spec.BatchCluster{Commands: map[string][]string{"sbatch": {"x"}}}},
		`batch.head_job.directives: -t cannot be s`: &spec.Cluster{Batch: &spec.BatchCluster{HeadJob: &spec.HeadJob{Job: spec.Job{Directives: []string{"-t 1-2"}}}}},
	} {
		if faults := Check(dialect.All["sge"], s); len(faults) != 1 || !strings.Contains(faults[0].Error(), want) {
			t.Errorf("got %v, want %s", faults, want)
		}
	}
}

func TestAPrologueMayEndItsLinesInAnyWay(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		pool := poolWith(spec.Job{})
		pool.Batch.Prologue = []string{"export A=1" + end + "export B=2" + end}
		if script := Preview("slurm", pool); !strings.Contains(script, "\nexport A=1\nexport B=2\n") {
			t.Errorf("with %q:\n%s", end, script)
		}
	}
}
