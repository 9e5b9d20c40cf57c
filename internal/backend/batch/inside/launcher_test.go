//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// model is a batch system in a test's own time, for faults and hours that the labs cannot give.
type model struct {
	dialect.Dialect

	mu   sync.Mutex
	jobs []dialect.Job
	// quota bounds the jobs that are in the system at once.
	quota int
	// silent makes the status empty. lost has a submission time out, and get through or not.
	silent, lost, getsThrough bool
	// lagging has even a question about one job denied.
	lagging              bool
	submissions, queries int
}

func (m *model) do(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (*model) Check(context.Context, dialect.Run, dialect.Request) error { return nil }

func (m *model) Submit(_ context.Context, _ dialect.Run, s dialect.Submission) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.submissions++
	if m.quota > 0 && len(m.jobs)+s.Count > m.quota {
		return "", dialect.Refusal{Message: "over quota", Full: true}
	}
	id := fmt.Sprint(m.submissions)
	for index := 1; index <= s.Count && (!m.lost || m.getsThrough); index++ {
		m.jobs = append(m.jobs, dialect.Job{ID: fmt.Sprint(id, "_", index), Submission: id, Name: s.Name, Index: index})
	}
	if m.lost {
		return "", errors.New("socket timed out")
	}
	return id, nil
}

func (m *model) Status(context.Context, dialect.Run, []dialect.Ref) ([]dialect.Job, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queries++; m.silent {
		return nil, nil
	}
	return slices.Clone(m.jobs), nil
}

func (m *model) Gone(_ context.Context, _ dialect.Run, ids []string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool {
		return !m.lagging && slices.ContainsFunc(m.jobs, func(job dialect.Job) bool { return job.Submission == id })
	}), nil
}

func (m *model) Cancel(_ context.Context, _ dialect.Run, jobs []dialect.Job) error {
	m.do(func() {
		m.jobs = slices.DeleteFunc(m.jobs, func(job dialect.Job) bool { return slices.Contains(jobs, job) })
	})
	return nil
}

type scene struct {
	*testing.T
	*model
	cluster  *Cluster
	launcher *Launcher
	stop     context.CancelFunc
}

func play(t *testing.T, story func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, model: &model{Dialect: dialect.All["slurm"]}, cluster: newCluster(t), stop: func() {}}
		s.cluster.dialect = s.model
		s.restartHead()
		story(s)
	})
}

func (s *scene) restartHead() {
	s.stop()
	synctest.Wait()
	ctx, stop := context.WithCancel(s.Context())
	launcher, err := s.cluster.Launcher(ctx, &spec.Cluster{}, func() (bool, error) { return true, nil })
	check(s.T, err)
	s.launcher, s.stop = launcher, stop
}

func (s *scene) ask(n int) {
	var launches []backend.Launch
	for i := range n {
		launches = append(launches, backend.Launch{Name: fmt.Sprint("cpu-a", i), Pool: spec.Pool{Name: "cpu", Shape: spec.Shape{Cores: 1}}})
	}
	check(s.T, s.launcher.Start(s.Context(), launches))
	s.pass(time.Second)
}

func (*scene) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *scene) set(state dialect.State) {
	s.do(func() {
		for i := range s.jobs {
			s.jobs[i].State = state
		}
	})
}

// expect takes a letter for each replica's phase, and a part of the last one's reason.
func (s *scene) expect(phases, reason string) backend.Replica {
	s.Helper()
	listed, _ := s.launcher.List(s.Context())
	var letters strings.Builder
	for _, r := range listed {
		letters.WriteString(map[spec.Phase]string{spec.Queued: "q", spec.Running: "r", spec.Ended: "e"}[r.Phase])
	}
	got, last := letters.String(), listed[len(listed)-1]
	if got != phases || !strings.Contains(last.Reason, reason) {
		s.Errorf("got %s with %q, want %s with %q", got, last.Reason, phases, reason)
	}
	return last
}

func (s *scene) within(what string, count *int, least, most int) {
	s.Helper()
	s.do(func() {
		if *count < least || *count > most {
			s.Errorf("%d %s, want %d to %d", *count, what, least, most)
		}
	})
}

func (s *scene) expectJobs(n int) {
	s.Helper()
	var jobs int
	s.do(func() { jobs = len(s.jobs) })
	s.within("jobs", &jobs, n, n)
}

func TestAnHourOfEmptyAnswersEndsNoReplica(t *testing.T) {
	play(t, func(s *scene) {
		s.ask(2)
		s.do(func() { s.silent = true })
		s.pass(time.Hour)
		s.expect("qq", "")
		s.do(func() { s.jobs = nil })
		s.pass(10 * time.Second)
		s.expect("ee", "has left the batch system")
	})
}

func TestReplicasThatKeepDyingDoNotRaiseTheRateOfQueries(t *testing.T) {
	play(t, func(s *scene) {
		s.ask(100)
		s.set(dialect.Running)
		for i := range 100 {
			s.launcher.Exited(fmt.Sprint("cpu-a", i), false)
			s.pass(time.Second)
		}
		s.expect(strings.Repeat("e", 100), "")
		s.within("queries in 10 intervals", &s.queries, 10, 12)
		s.pass(time.Minute)
		s.expectJobs(0)

		s.do(func() { s.queries = 0 })
		s.pass(time.Hour)
		s.within("queries with no jobs", &s.queries, 0, 0)
	})
}

func TestAQuotaThatCountsRunningJobsIsTriedRarelyAndUsedOnceFree(t *testing.T) {
	play(t, func(s *scene) {
		s.quota = 10
		s.ask(25)
		for range 360 {
			s.set(dialect.Running)
			s.pass(10 * time.Second)
		}
		s.expect(strings.Repeat("r", 10)+strings.Repeat("q", 15), "takes no more jobs for now: over quota")
		s.within("submissions in an hour", &s.submissions, 4, 60)
		s.do(func() { s.quota = 100 })
		for range 30 {
			s.set(dialect.Running)
			s.pass(10 * time.Second)
		}
		s.expect(strings.Repeat("r", 25), "")
	})
}

func TestASubmissionThatTimesOutIsFoundByItsNameOrGivenUp(t *testing.T) {
	for getsThrough, want := range map[bool][2]string{true: {"qq", ""}, false: {"ee", "socket timed out"}} {
		play(t, func(s *scene) {
			s.lost, s.getsThrough = true, getsThrough
			s.ask(2)
			s.pass(time.Minute)
			s.expect(want[0], want[1])
			s.within("submissions", &s.submissions, 1, 1)
		})
	}
}

func TestAJobThatIsListedLateIsWaitedForOrCancelledThen(t *testing.T) {
	for lag, phase := range map[time.Duration]string{20 * time.Second: "q", 5 * time.Minute: "e"} {
		play(t, func(s *scene) {
			s.silent, s.lagging = true, true
			s.ask(1)
			s.pass(lag)
			s.expect(phase, "")
			s.do(func() { s.silent, s.lagging = false, false })
			s.pass(time.Minute)
			s.expectJobs(strings.Count(phase, "q"))
		})
	}
}

func TestAJobThatRanBetweenTwoQueriesHoldsUpNoDestroy(t *testing.T) {
	for _, ran := range []bool{true, false} {
		play(t, func(s *scene) {
			s.silent = true
			s.ask(1)
			if ran {
				check(s.T, os.Mkdir(s.cluster.replicaStarted("cpu-a0"), 0o700))
			}
			s.do(func() { s.jobs = nil })
			check(s.T, s.launcher.Forget(s.Context(), []string{"cpu-a0"}))
			s.stop()

			began := time.Now()
			check(s.T, s.cluster.Sweep(s.Context(), "cpu"))
			if waited := time.Since(began); (waited == 0) != ran {
				s.Errorf("with ran = %t, it waited %s for the job to show up", ran, waited)
			}
		})
	}
}

func TestANewHeadAdoptsJobsAndCancelsThoseOfForgottenReplicas(t *testing.T) {
	play(t, func(s *scene) {
		s.ask(3)
		s.stop()
		check(s.T, s.cluster.Forget([]string{"cpu-a1"}))
		s.restartHead()
		s.pass(time.Second)
		s.expect("qq", "")
		s.expectJobs(2)

		check(s.T, s.launcher.Cancel(s.Context(), []string{"cpu-a0", "cpu-a2"}))
		s.pass(time.Second)
		s.expect("ee", "cancelled while queued")
		check(s.T, s.launcher.Forget(s.Context(), []string{"cpu-a0", "cpu-a2"}))
		s.pass(time.Minute)
		if left, _ := os.ReadDir(s.cluster.Path(jobsDir)); len(left) > 0 {
			s.Errorf("%v is left", left)
		}
	})
}

func TestAJobThatIsRequeuedEndsItsReplica(t *testing.T) {
	play(t, func(s *scene) {
		s.ask(1)
		check(s.T, os.Mkdir(s.cluster.Path(folder.ReplicasDir, "cpu-a0", jobscript.Started), 0o700))
		s.set(dialect.Running)
		s.pass(10 * time.Second)
		s.set(dialect.Waiting)
		s.pass(10 * time.Second)
		s.expect("e", "put back in the queue")
		s.expectJobs(0)
	})
}

func TestADeadlineIsShortenedAtOnceAndExtendedOnlyByFar(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{0: time.Hour, 62 * time.Minute: time.Hour, 20 * time.Minute: 20 * time.Minute, 2 * time.Hour: 2 * time.Hour} {
		play(t, func(s *scene) {
			s.ask(1)
			s.do(func() { s.jobs[0].State, s.jobs[0].Left = dialect.Running, left })
			s.pass(9 * time.Second)
			if got := time.Until(s.expect("r", "").Deadline); got != want {
				s.Errorf("with %s left of an hour, the deadline is in %s, want %s", left, got, want)
			}
		})
	}
}
