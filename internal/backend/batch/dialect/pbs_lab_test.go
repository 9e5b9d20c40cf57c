package dialect

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// pbsLab is the lab's user at a login node, with a folder to work in.
type pbsLab struct {
	t         *testing.T
	node, dir string
}

func newPBSLab(t *testing.T, node string) pbsLab {
	if os.Getenv("LAB_PBS") == "" {
		t.Skip("needs the lab: go run ./acceptance/lab pbs -- go test ...")
	}
	l := pbsLab{t, node, filepath.Join(os.Getenv("LAB_HOME"), t.Name())}
	l.do("mkdir", l.dir)
	return l
}

// run keeps the login shell's banner in the output, as a site's wrapper would.
func (l pbsLab) run(ctx context.Context, program string, args ...string) (Result, error) {
	line := `bash -lc 'exec "$@"' - ` + shellescape.QuoteCommand(append([]string{program}, args...))
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "ssh", "-F", os.Getenv("LAB_SSH_CONFIG"), l.node, line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{}, err
	}
	return Result{program, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, nil
}

func (l pbsLab) do(program string, args ...string) {
	l.t.Helper()
	if _, err := Run(l.run).succeed(l.t.Context(), program, args...); err != nil {
		l.t.Fatal(err)
	}
}

func (l pbsLab) submit(request Request, count int, body string) (Ref, error) {
	request.Memory, request.Walltime = 1<<30, time.Hour
	name := "dask-" + rand.Text()
	script := filepath.Join(l.dir, name+".sh")
	text := "#!/bin/bash -l\n#PBS " + strings.Join(pbs{}.Directives(request), "\n#PBS ") + "\n" + body + "\n"
	if err := os.WriteFile(script, []byte(text), 0o644); err != nil {
		l.t.Fatal(err)
	}
	id, err := pbs{}.Submit(l.t.Context(), l.run, Submission{name, count, script, l.dir})
	return Ref{name, id}, err
}

func (l pbsLab) start(request Request, count int, body string) Ref {
	l.t.Helper()
	ref, err := l.submit(request, count, body)
	if err != nil || ref.ID == "" {
		l.t.Fatalf("got the id %q, %v", ref.ID, err)
	}
	return ref
}

func (l pbsLab) eventually(check func() (seen any, done bool)) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if seen, done := check(); done {
			return
		} else if time.Now().After(deadline) {
			l.t.Fatalf("timed out at %v", seen)
		}
	}
}

func (l pbsLab) await(ref Ref, states ...State) (jobs []Job) {
	l.t.Helper()
	l.eventually(func() (any, bool) {
		var err error
		jobs, err = pbs{}.Status(l.t.Context(), l.run, []Ref{ref})
		return []any{jobs, err}, err == nil && slices.EqualFunc(jobs, states, func(job Job, state State) bool { return job.State == state })
	})
	return jobs
}

func (l pbsLab) cancel(jobs ...Job) {
	l.t.Helper()
	if err := (pbs{}).Cancel(l.t.Context(), l.run, jobs); err != nil {
		l.t.Fatal(err)
	}
}

// end cancels jobs of one submission, and again once they are gone.
func (l pbsLab) end(jobs []Job) {
	l.t.Helper()
	l.cancel(jobs...)
	l.eventually(func() (any, bool) {
		gone, err := pbs{}.Gone(l.t.Context(), l.run, []string{jobs[0].Submission})
		return err, len(gone) == 1
	})
	l.cancel(jobs...)
}

func TestPBSLabRunsAnArray(t *testing.T) {
	l := newPBSLab(t, "login1")
	const account = "a $HOME #b; c"
	ref := l.start(Request{Cores: 200, Account: account}, 3,
		`qstat -Bf >/dev/null && echo "$USER|`+pbs{}.Syntax().Index+`|$PBS_ACCOUNT|$OMP_NUM_THREADS|$PWD"; exec sleep 600`)
	jobs := l.await(Ref{Name: ref.Name}, Running, Running, Waiting)
	if jobs[1].Submission != ref.ID || jobs[1].Index != 2 {
		t.Errorf("the second task of %s is %+v", ref.ID, jobs[1])
	}
	l.eventually(func() (any, bool) {
		output, _ := os.ReadFile(filepath.Join(l.dir, ref.Name+".2"))
		return string(output), strings.Contains(string(output), "alice|2|"+account+"|200|"+os.Getenv("LAB_HOME")+"\n")
	})
	if gone, err := (pbs{}).Gone(t.Context(), l.run, []string{"99999.lab", ref.ID}); err != nil || !slices.Equal(gone, []string{"99999.lab"}) {
		t.Errorf("gone: %q, %v", gone, err)
	}
	l.cancel(jobs[0])
	l.end(l.await(ref, Ended, Running, Running))
	if strays, _ := filepath.Glob(filepath.Join(os.Getenv("LAB_HOME"), "dask-*")); len(strays) > 0 {
		t.Errorf("left in the home folder: %q", strays)
	}
}

func TestPBSLabSaysWhyJobsDoNotRun(t *testing.T) {
	l := newPBSLab(t, "login2")
	never := l.start(Request{Cores: 1, GPUs: 3}, 2, "true")
	jobs := l.await(never, Impossible, Impossible)
	if !strings.Contains(jobs[0].Reason, "ngpus") {
		t.Errorf("the reason is %q", jobs[0].Reason)
	}
	l.do("qhold", never.ID)
	l.await(never, Held, Held)

	stubborn := l.start(Request{Cores: 512}, 1, "trap '' TERM; echo trapped; exec sleep 600")
	running := l.await(Ref{stubborn.Name, never.ID}, Running)
	busy := l.start(Request{Cores: 1}, 1, "true")
	l.eventually(func() (any, bool) {
		reason := l.await(busy, Waiting)[0].Reason
		output, _ := os.ReadFile(filepath.Join(l.dir, stubborn.Name+".1"))
		return reason, strings.HasPrefix(reason, "Not Running: ") && strings.Contains(string(output), "trapped")
	})
	l.end(jobs)
	l.cancel(running...)
	l.end(l.await(stubborn, Ending))
	l.await(busy)
}

func TestPBSLabRefuses(t *testing.T) {
	l := newPBSLab(t, "login1")
	small := Request{Queue: "node28", Cores: 4, Memory: 1 << 30, Walltime: time.Hour}
	if err := (pbs{}).Check(t.Context(), l.run, small); err == nil || !strings.Contains(err.Error(), "at least 28 cores") {
		t.Errorf("Check gave %v", err)
	}
	for _, command := range []string{
		"create queue quota queue_type = Execution, enabled = True, started = True",
		"set queue quota max_queued = [u:PBS_GENERIC=2]",
	} {
		if output, err := exec.Command("qmgr", "-c", command).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	for request, full := range map[Request]bool{small: false, {Queue: "a b", Cores: 1}: false, {Queue: "a;b", Cores: 1}: false, {Queue: "quota", Cores: 1}: true} {
		_, err := l.submit(request, 3, "true")
		if refusal, ok := errors.AsType[Refusal](err); !ok || refusal.Full != full {
			t.Errorf("%+v: got %#v", request, err)
		}
	}
}
