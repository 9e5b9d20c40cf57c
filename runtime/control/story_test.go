package control_test

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

var poolNames = []string{"cpu", "big", "gpu"}

// story draws random commands and plays them in a world.
type story struct {
	*world
	draws *rapid.T
	// transcript is logged when the case ends, which rapid shows if it failed.
	transcript strings.Builder
}

func newStory(t *rapid.T) *story {
	s := &story{world: newWorld(t), draws: t}
	s.onStep = func(out control.Output) { s.transcript.WriteString(describeStep(out)) }
	t.Cleanup(func() { t.Logf("transcript:\n%s", &s.transcript) })
	s.say("set queue=%s pace=%s lag=%s move=%s jitter=%d", s.oneOf("0s", "1s", "20s"),
		s.oneOf("0s", "500ms"), s.oneOf("0s", "50ms", "500ms"), s.oneOf("100ms", "3s"), s.between(0, 1000))
	return s
}

func (s *story) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	s.transcript.WriteString("> " + line + "\n")
	s.do(line)
}

func (s *story) between(least, most int) int { return rapid.IntRange(least, most).Draw(s.draws, "") }

func (s *story) oneOf(choices ...string) string { return rapid.SampledFrom(choices).Draw(s.draws, "") }

func (s *story) sizing() string {
	switch least := s.between(0, 3); s.oneOf("autoscaled", "fixed", "autoscaled", "kept") {
	case "autoscaled":
		return fmt.Sprintf("min=%d max=%d idle=%s", least/2, max(1, least/2+s.between(0, 5)), s.oneOf("1s", "20s", "2m"))
	case "fixed":
		return fmt.Sprintf("replicas=%d", least+s.between(0, 2))
	default:
		return "kept"
	}
}

func (s *story) shape(pool string) string {
	shape := fmt.Sprintf("processes=%d threads=%d memory=%s drain_timeout=%s start_timeout=%s",
		s.between(1, 3), s.between(1, 2), s.oneOf("1GiB", "4GiB"), s.oneOf("10m", "30s", "0s"), s.oneOf("10m", "20s"))
	if pool == "gpu" {
		shape += " resources=GPU " + s.oneOf("", "exclusive")
	}
	return shape
}

func (s *story) walltime() string { return s.oneOf("0s", "2m", "10m", "1s", "48h") }

// happen makes one thing happen, and lets some time pass.
func (s *story) happen() {
	kinds := []func(){s.clientActs, s.userActs, s.replicaSuffers, s.clientActs, s.userActs, s.backendChanges, s.headSuffers}
	kinds[s.between(0, len(kinds)-1)]()
	s.say("run %s", s.oneOf("3s", "20s", "0s", "300ms", "1s", "1m", "3m"))
	// Only now and then, since the extra step would also make good a missing Wake.
	if !s.headDown && s.between(0, 3) == 3 {
		s.requireNothingOverdue()
	}
}

func (s *story) clientActs() {
	switch s.oneOf("submit", "scatter", "submit", "release") {
	case "submit":
		s.say("submit %d %s %s %s", s.between(1, 12), s.oneOf("10s", "10ms", "2s", "1m", "15m"),
			s.oneOf("", "needs=GPU", "unseen", "needs=GPU loose", "needs=FPGA", "pinned"), s.oneOf("", "result=1MiB", "result=300MiB"))
	case "scatter":
		s.toWorker("scatter %s " + s.oneOf("1MiB", "400MiB", "400MiB 400MiB"))
	default:
		s.say("release")
	}
}

func (s *story) userActs() {
	name := s.oneOf(poolNames...)
	switch act := s.oneOf("resize", "reshape", "reshape", "resize", "reapply", "limit", "delete", "unstore", "damage"); {
	case s.pool(name) == nil:
		s.say("pool %s %s %s", name, s.sizing(), s.shape(name))
	case act == "resize":
		s.say("pool %s %s", name, s.sizing())
	case act == "reshape":
		s.say("pool %s %s", name, s.shape(name))
	case act == "limit":
		s.say("pool %s walltime=%s", name, s.walltime())
	case act == "reapply":
		s.say("pool %s", name)
	case act == "delete":
		s.say("pool %s deleting", name)
	default:
		s.say("%s %s", act, name)
	}
}

func (s *story) replicaSuffers() {
	switch act := s.oneOf("kill", "evict", "kill-worker", "vanish", "leak", "crash-loop", "unlist", "hold", "extend"); act {
	case "hold":
		s.toJob(s.oneOf("hold %s", "unhold %s"), func(j *job) bool { return j.Phase == spec.Queued })
	case "extend":
		s.toJob("extend %s "+s.oneOf("2s", "-2s", "1h", "-1m", "-47h58m"), func(j *job) bool { return j.Phase == spec.Running && !j.Deadline.IsZero() })
	case "kill-worker", "leak", "crash-loop":
		s.toWorker(act + " %s")
	case "unlist":
		s.toReplica("unlist %s " + s.oneOf("1s", "1m"))
	case "evict":
		s.toReplica("evict %s " + s.oneOf("30s", "1s", "20m"))
	default:
		s.toReplica(act + " %s")
	}
}

func (s *story) toReplica(format string) {
	s.toJob(format, func(j *job) bool { return j.Phase != spec.Ended })
}

func (s *story) toJob(format string, match func(*job) bool) {
	if jobs := slices.DeleteFunc(slices.Clone(s.backend.jobs), func(j *job) bool { return !match(j) }); len(jobs) > 0 {
		s.say(format, jobs[s.between(0, len(jobs)-1)].Name)
	}
}

func (s *story) toWorker(format string) {
	if workers := s.engine.workers; len(workers) > 0 {
		s.say(format, workers[s.between(0, len(workers)-1)].job.Name)
	}
}

func (s *story) backendChanges() {
	switch s.oneOf("starts", "capacity", "starts", "heal") {
	case "starts":
		next := rapid.SliceOfN(rapid.SampledFrom(fates), 1, 3).Draw(s.draws, "")
		s.say("starts %s %s", s.oneOf(poolNames...), strings.Trim(fmt.Sprint(next), "[]"))
	case "capacity":
		s.say("set capacity=%d", s.between(0, 6))
	default:
		s.say("heal")
	}
}

func (s *story) headSuffers() {
	s.say("restart-head %s %s", s.oneOf("1s", "0s", "1m"), s.oneOf("", "", "amnesia"))
}
