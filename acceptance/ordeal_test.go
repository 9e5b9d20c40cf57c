//go:build linux

package acceptance

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// ordeal is a cluster that works while it is harmed. The replica of its pool "steady" is never killed, and
// that replica's first worker dies only with the head, so that growth has somewhere to show. Pool "prey" has no such luck.
type ordeal struct {
	*lab
	local     *localBackend
	terraform *cli
	client    *client
	// dice makes the choices within a round, so that no round depends on how the last one went.
	dice  *rand.Rand
	began time.Time
	// workerTTL is how long a frozen worker is borne with.
	workerTTL time.Duration
	// spillDir is on a small disk of its own, if the test may mount one.
	spillDir string
	// generation is in prey's env, so each new one rolls that pool.
	generation int
	tally      tally
	gauges     gauges
}

// TestWorkIsRightAndNothingGrowsUnderFaults deals each fault once. With LAB_FAULTS=30m it goes on
// for that long, with several to a round. LAB_SEED replays the choices of a run, though not its timing.
func TestWorkIsRightAndNothingGrowsUnderFaults(t *testing.T) {
	length, seed := must(time.ParseDuration(cmp.Or(os.Getenv("LAB_FAULTS"), "0"))), uint64(1)
	if text := os.Getenv("LAB_SEED"); text != "" {
		seed = must(strconv.ParseUint(text, 10, 64))
	} else if length > 0 {
		seed = uint64(rand.Uint32())
	}
	o := newOrdeal(t, length > 0)
	t.Logf("LAB_SEED=%d LAB_FAULTS=%s LAB_ENGINE=%s", seed, length, engineName)
	faults, dealer := o.possibleFaults(length > 0), rand.New(rand.NewPCG(seed, 0))
	play := func(deck []fault, most int) {
		dealer.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for len(deck) > 0 && (length == 0 || time.Since(o.began) < length) {
			count := min(len(deck), 1+dealer.IntN(most))
			o.round(deck[:count], dealer.Uint64())
			deck = deck[count:]
		}
	}

	// A process that is killed starts afresh, so ever fewer are.
	if length == 0 {
		play(keeping(faults, func(f fault) bool { return f.ends == theHead }), 1)
	}
	for time.Since(o.began) < length/4 {
		play(slices.Clone(faults), 3)
	}
	survivors := o.survivors()
	faults = keeping(faults, func(f fault) bool { return f.ends != theHead })
	if length == 0 {
		play(slices.Clone(faults), 3)
	}
	for time.Since(o.began) < length/2 {
		play(slices.Clone(faults), 3)
	}
	for time.Since(o.began) < length {
		play(keeping(faults, func(f fault) bool { return f.ends != theSideProcess }), 3)
	}

	equal(t, "the processes that no fault should have ended", o.survivors(), survivors)
	o.expectEnoughWork()
	o.expectNoGrowth(length > 0)
	o.terraform.apply()
	o.terraform.exits(0, "plan -detailed-exitcode")
	o.client.close()
	o.terraform.destroy()
	equal(t, "what destroy left on the spill disk", entriesBelow(o.spillDir), nil)
}

func newOrdeal(t *testing.T, long bool) *ordeal {
	l, local := localLab(t)
	o := &ordeal{lab: l, local: local, workerTTL: patience, spillDir: t.TempDir(), tally: tally{}, gauges: gauges{}}
	if long {
		o.workerTTL = 15 * time.Second
	}
	o.mountSpillDisk()
	o.terraform = l.cli(o.blocks()...)
	// A provider that is killed leaves its socket.
	sockets := must(os.MkdirTemp("", "sockets")) //nolint:usetesting // A socket's path must be short.
	t.Cleanup(func() { check(os.RemoveAll(sockets)) })
	o.terraform.env = []string{"PLUGIN_UNIX_SOCKET_DIR=" + sockets}
	o.terraform.apply()
	o.client = l.client()
	o.client.do(fmt.Sprintf("c.close()\nimport workload\nworkload.connect(2, %f)", patience.Seconds()))
	o.began = time.Now()
	return o
}

func (o *ordeal) blocks() []string {
	// Workers spill all that passes 5 MB, which takes little work. Dask's histories are short, so that they fill early.
	return []string{
		cluster(fmt.Sprintf(`env = { PYTHONPATH = %q, LAB_SHARED = %q }
config = {
  "temporary-directory"              = %q
  "distributed.scheduler.worker-ttl" = "%.0fs"
  "distributed.worker.memory.target" = 0.005
  "distributed.worker.preload"       = jsonencode(["witness"])

  "distributed.admin.low-level-log-length" = 50
}`, must(filepath.Abs("testdata")), o.local.shared, o.spillDir, o.workerTTL.Seconds())),
		pool("steady", "replicas = 1\nprocesses = 2\nmemory = \"2GB\""),
		pool("prey", fmt.Sprintf("replicas = 1\nenv = { LAB_GENERATION = %d }", o.generation)),
	}
}

// round deals faults to running work, with no pause between them, and then sees everything come to rest.
func (o *ordeal) round(faults []fault, seed uint64) {
	o.dice = rand.New(rand.NewPCG(seed, 0))
	running := o.beginWork(faults)
	for _, f := range faults {
		o.await("tasks run", func(s *spec.Status) bool { return s.RunningTasks > 0 })
		time.Sleep(o.upTo(300 * time.Millisecond))
		o.t.Logf("%6.1fs %s, during %s", time.Since(o.began).Seconds(), f.name, strings.Join(running, " and "))
		f.deal(o)
		o.tally["fault: "+f.name]++
	}
	o.awaitHealth()
	o.finishWork(faults)
	o.awaitRest()
	o.measure()
	if o.t.Failed() {
		o.t.Fatal(o.logs())
	}
}

func (o *ordeal) upTo(most time.Duration) time.Duration {
	return time.Duration(o.dice.Int64N(int64(most)))
}

func (o *ordeal) lacksRootFor(f fault) bool {
	if !f.root || os.Geteuid() == 0 {
		return false
	}
	if os.Getenv("CI") == "true" {
		o.t.Fatalf("%q needs root", f.name)
	}
	fmt.Printf("skipping the fault %q, which needs root\n", f.name)
	return true
}

func (o *ordeal) possibleFaults(long bool) []fault {
	return keeping(allFaults(), func(f fault) bool { return (long || !f.slow) && !o.lacksRootFor(f) })
}

func keeping[S ~[]T, T any](all S, wanted func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}
