package control_test

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// TestMain makes runs repeatable. -rapid.seed=0 draws a fresh seed, and
// -rapid.checks sets the number of cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "1", "checks": "250", "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) != "" {
			continue
		}
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestSettlesAfterAnyHistory also holds each step on the way to the rules.
func TestSettlesAfterAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		for _, name := range poolNames[:s.between(1, len(poolNames))] {
			s.say("pool %s %s %s walltime=%s", name, s.sizing(), s.shape(name), s.oneOf("0s", s.walltime()))
		}
		t.Repeat(map[string]func(*rapid.T){"happen": func(*rapid.T) { s.happen() }})

		s.say("heal")
		for _, p := range s.pools {
			if p.Unreadable {
				s.say("restore %s", p.Name)
			}
			// A pool with a walltime never rests.
			if p.Walltime > 0 {
				s.say("pool %s walltime=0s", p.Name)
			}
		}
		s.say("settle")
		s.requireAtRest()
		s.say("release")
		s.say("settle")
		s.requireAtRest()
		s.requireLeastSizes()
		s.requireNothingRemembered()
	})
}

// TestSteadyLoadDoesNotFlap covers a saturating stream, a trickle and bursts:
// each is a batch that recurs within the idle timeout.
func TestSteadyLoadDoesNotFlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		for _, name := range poolNames[:s.between(1, 2)] {
			least := s.between(0, 2)
			s.say("pool %s min=%d max=%d idle=1m %s", name, least, max(1, least+s.between(0, 4)), s.shape(name))
		}
		const warmUp, watched = 8 * time.Minute, 6 * time.Minute
		period := time.Duration(s.between(10, 50)) * time.Second
		duration := period / time.Duration(rapid.SampledFrom([]int{1, 2, 3, 10, 1000}).Draw(t, "duty"))
		s.say("submit %d %s every=%s times=%d", s.between(1, 6), duration, period, (warmUp+watched)/period+1)
		s.say("run %s", warmUp)

		s.requireOneDirection(func() { s.say("run %s", watched) })
		s.say("release")
		s.say("settle")
		s.requireLeastSizes()
	})
}

// TestScaleDownKeepsAllData leaves results on autoscaled pools and lets them idle.
func TestScaleDownKeepsAllData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		for _, name := range poolNames[:s.between(1, len(poolNames))] {
			s.say("pool %s max=%d idle=%s %s", name, s.between(1, 4), s.oneOf("1m", "61s", "2m"), s.shape(name))
		}
		tasks := s.between(1, 16)
		s.say("submit %d 20s result=%s", tasks, s.oneOf("1KiB", "50MiB", "200MiB", "600MiB"))
		for s.engine.finished < tasks && s.now.Sub(epoch) < time.Hour {
			s.say("run 20s")
		}

		s.requireNoSecondThoughts(func() { s.say("settle") })
		s.requireAtRest()
		if e := s.engine; e.finished != tasks || e.interrupted > 0 || e.lostKeys > 0 {
			t.Fatalf("costs no work: of %d tasks\n%s", tasks, s.status())
		}
	})
}

func (s *story) watch(run func(), see func(spec.Decision)) {
	earlier := s.onStep
	s.onStep = func(out control.Output) {
		earlier(out)
		for _, d := range out.Decisions {
			see(d)
		}
	}
	run()
	s.onStep = earlier
}

// requireOneDirection fails if a pool gives up a replica and then wants one again.
func (s *story) requireOneDirection(run func()) {
	drained := map[string]bool{}
	s.watch(run, func(d spec.Decision) {
		drained[d.Pool] = drained[d.Pool] || d.Action == "drain"
		if drained[d.Pool] && (d.Action == "start" || d.Action == "keep") {
			s.t.Fatalf("no flapping: %s %s follows a drain", d.Action, d.Replica)
		}
	})
}

// requireNoSecondThoughts fails if a drain is undone.
func (s *story) requireNoSecondThoughts(run func()) {
	s.watch(run, func(d spec.Decision) {
		if d.Action == "keep" {
			s.t.Fatalf("no flapping: the drain of %s is undone", d.Replica)
		}
	})
}

func (s *story) requireAtRest() {
	for _, p := range s.out.Pools {
		if p.Pending+p.Starting+p.Draining+p.Outdated > 0 || p.Ready != p.Desired {
			s.t.Fatalf("settles: %s came to rest unfinished\n%s", p.Name, s.status())
		}
	}
	explained := slices.ContainsFunc(s.out.Problems, func(p spec.Problem) bool {
		return p.Code == spec.NoPoolForWork || p.Code == spec.NoWorkerForWork
	})
	if len(s.engine.waiting) > 0 && !explained {
		s.t.Fatalf("never silent: work waits with no problem\n%s", s.status())
	}
	s.say("run 1h")
	s.requireNothingOverdue()
}

// requireNothingOverdue steps with no news and before Wake, which must decide nothing.
func (s *story) requireNothingOverdue() {
	s.watch(s.step, func(d spec.Decision) {
		s.t.Fatalf("settles: the loop slept through: %s %s %s: %s", d.Action, d.Pool, d.Replica, d.Reason)
	})
}

func (s *story) requireLeastSizes() {
	for _, status := range s.out.Pools {
		p := s.pool(status.Name)
		if p == nil || p.Autoscaler != nil && !p.Deleting && len(status.Replicas) != p.Autoscaler.Min {
			s.t.Fatalf("settles: %s keeps replicas for nothing\n%s", status.Name, s.status())
		}
	}
}

// requireNothingRemembered removes every pool: whatever the controller still
// holds after that, it would pile up for as long as a head lives.
func (s *story) requireNothingRemembered() {
	for len(s.pools) > 0 {
		s.say("unstore %s", s.pools[0].Name)
	}
	s.say("settle")
	s.step()
	fresh := control.New(nil, "")
	fresh.Step(control.Input{Now: s.now})
	if got, want := entries(reflect.ValueOf(s.controller)), entries(reflect.ValueOf(fresh)); got != want {
		s.t.Fatalf("bounded memory: %s remain, and a new controller has %d", spec.Count(got, "item"), want)
	}
}

// entries counts the elements of all maps and slices within a value.
func entries(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.Map, reflect.Slice:
		for _, element := range v.Seq2() {
			n += 1 + entries(element)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			return 0
		}
		for _, field := range v.Fields() {
			n += entries(field)
		}
	case reflect.Pointer:
		return entries(v.Elem())
	}
	return n
}
