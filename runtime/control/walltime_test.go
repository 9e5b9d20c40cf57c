package control_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

const lifetimes = 3

// startRenewing keeps a pool at work for some lifetimes, with tasks that fit in a drain.
func (s *story) startRenewing(size int, walltime time.Duration) {
	sizing := s.oneOf(fmt.Sprintf("replicas=%d", size), fmt.Sprintf("min=%d max=%[1]d", size), fmt.Sprintf("max=%d", size))
	s.say("pool cpu %s processes=%d walltime=%s drain_timeout=%s", sizing, s.between(1, 2), walltime, walltime)
	s.say("submit %d %s result=1KiB every=%[2]s times=%d", size, walltime/20, 20*lifetimes)
}

// TestRenewalCostsNothing has queues that a successor can pass, and sites with no room for it.
func TestRenewalCostsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		size, walltime := s.between(2, 6), rapid.SampledFrom([]time.Duration{2 * time.Minute, time.Hour}).Draw(t, "walltime")
		s.say("set move=100ms queue=%s capacity=%d", s.oneOf("0s", "1s", "4s"), size+s.between(0, size))
		s.startRenewing(size, walltime)

		starts, log := 0, s.onStep
		s.onStep = func(out control.Output) {
			log(out)
			starts += len(out.Start)
			alarming := slices.ContainsFunc(out.Problems, func(p spec.Problem) bool { return p.Severity != spec.Waiting })
			if alarming || len(out.Incidents) > 0 || out.Pools[0].Outdated > 0 {
				t.Fatalf("renewal is no fault:\n%s", s.status())
			}
		}
		s.say("run %s", lifetimes*walltime)
		if e := s.engine; e.finished == 0 || e.interrupted > 0 || e.lostKeys > 0 {
			t.Fatalf("costs no work:\n%s", s.status())
		}
		if most := size * (1 + 4*lifetimes); starts > most {
			t.Fatalf("no storm: %d starts, over %d", starts, most)
		}
	})
}

// TestDataOutlivesAllButTheLastReplica has queues and starts of any length.
func TestDataOutlivesAllButTheLastReplica(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		size, walltime := s.between(1, 6), 2*time.Minute
		s.say("set move=100ms queue=%s boot=%s capacity=%d", s.oneOf("30s", "1m", "3m"), s.oneOf("1s", "40s"), s.between(1, 2*size))
		s.startRenewing(size, walltime)

		log := s.onStep
		s.onStep = func(out control.Output) {
			log(out)
			for _, incident := range out.Incidents {
				if !strings.Contains(incident.Message, "walltime") || incident.Code == spec.ReplicaLost {
					t.Fatalf("walltime: %s", incident.Message)
				}
			}
		}
		s.engine.onLoss = func(loser *worker) {
			for _, w := range s.engine.workers {
				// One that is forced at the same moment could not have kept it either.
				if w.job.Deadline.Sub(loser.job.Deadline) > time.Second && s.out.Orders[w.job.Name] != control.Stop {
					t.Fatalf("walltime: data is lost with %s while %s lives", loser.name, w.name)
				}
			}
		}
		s.say("run %s", 2*lifetimes*walltime)
	})
}

func TestRecordFromBeforeWalltimeOpens(t *testing.T) {
	var saved control.Saved
	if err := json.Unmarshal([]byte(`{"cpu": {"size": 2, "backoff": {"attempt": "1", "rounds": 0}}}`), &saved); err != nil {
		t.Fatal(err)
	}
	out := control.New(saved, "a").Step(control.Input{Now: epoch, Pools: []control.Pool{{Name: "cpu", Processes: 1, Walltime: time.Hour}}})
	if len(out.Start) != 2 {
		t.Fatalf("started %v, want the 2 of the saved size", out.Start)
	}
}
