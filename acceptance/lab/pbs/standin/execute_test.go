//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
)

func TestRunsEachSubjobWithItsEnvironment(t *testing.T) {
	s := newSite(t)
	s.write("env.sh", `#!/bin/bash
#PBS -A "a $b #c" -N ignored
#PBS -l select=1:ncpus=3
#PBS -l select=1:ncpus=4
echo "$PBS_JOBID|$PBS_JOBNAME|$PBS_ARRAY_INDEX|$PBS_ACCOUNT|$OMP_NUM_THREADS|$PBS_O_LANG|$SECRET|$(umask)|$PWD"
#PBS -h
echo x >"$TMPDIR/file" && echo "$TMPDIR" >&2
`)
	s.do("qsub -N env -J 1-2 -j oe -o out.^array_index^ env.sh")
	s.awaitNoJobs()
	lines := strings.Split(strings.TrimSpace(s.read("out.2")), "\n")
	if want := "0[2].node1|env|2|a $b #c|3|C||0077|" + s.home; len(lines) < 2 || lines[len(lines)-2] != want {
		t.Fatalf("the job printed %q, want %q and its TMPDIR", lines, want)
	}
	if _, err := os.Stat(lines[len(lines)-1]); !os.IsNotExist(err) {
		t.Errorf("TMPDIR outlived the job: %v", err)
	}
}

func TestWalltimeSendsTermToAllProcessesAndThenKill(t *testing.T) {
	s := newSite(t)
	s.write("nested.sh", "#!/bin/bash\nset -m\nbash -c \"trap 'echo TERM >term' TERM; while :; do sleep 0.05; done\" &\nwait\n")
	s.do("qsub -l walltime=3 nested.sh")
	s.awaitNoJobs()
	if s.read("term") == "" {
		t.Error("a child in a process group of its own got no TERM")
	}
}

func TestKillsWhatAJobLeavesBehind(t *testing.T) {
	s := newSite(t)
	s.write("leave.sh", "#!/bin/bash\nsleep 600 &\necho $! >pid\n")
	s.do("qsub leave.sh")
	s.awaitNoJobs()
	pid := strings.TrimSpace(s.read("pid"))
	if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); pid == "" || len(command) > 0 {
		t.Errorf("process %q still runs %q", pid, command)
	}
}

func TestHeldJobRunsOnceReleased(t *testing.T) {
	s := newSite(t)
	id := s.do("qsub -h job.sh")
	if answer := s.as("bob", "qrls "+id); answer.Code != 159 || !strings.Contains(s.do("qstat -f "+id), "job_state = H") {
		t.Errorf("another user's qrls gave %+v", answer)
	}
	s.do("qrls " + id)
	if status := s.do("qstat -f " + id); !strings.Contains(status, "job_state = R") {
		t.Errorf("after qrls:\n%s", status)
	}
}

func TestRefusesWhatItDoesNotKnow(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{"qsub -V job.sh", "qsub -k oe job.sh", "qstat", "qdel -W force 1", "qsig 1", "qmgr -c 'set queue workq max_run = 1'"} {
		if answer := s.as("root", line); answer.Code == 0 || !strings.Contains(answer.Stderr, "does not support") {
			t.Errorf("%s: %+v", line, answer)
		}
	}
}
