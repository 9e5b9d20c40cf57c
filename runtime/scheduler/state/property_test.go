package state

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain makes runs repeatable. -rapid.seed=0 draws a fresh seed, and
// -rapid.checks sets the number of cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "1", "checks": "200", "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) != "" {
			continue
		}
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestAnyHistoryEndsWell also holds each step on the way to the invariants.
func TestAnyHistoryEndsWell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { playHistory(t, rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 80).Draw(t, "cut")) })
}

func TestSameSeedGivesSameRun(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := playHistory(t, seed, 0), playHistory(t, seed, 0); first != second {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
		}
	}
}

var (
	workerNames = []string{"a", "b", "c", "d"}
	clientNames = []string{"ann", "bob", FireAndForget}
)

// history writes a random script as it plays it.
type history struct {
	*world
	dice  *rand.Rand
	names []string
}

// playHistory returns the trace of a hundred happenings, less some that are cut from the end.
func playHistory(t failer, seed uint64, cut int) string {
	h := &history{world: newWorld(t), dice: rand.New(rand.NewPCG(seed, 1))}
	h.chance = rand.New(rand.NewPCG(seed, 2))
	h.say("set saturation=%s adapts=%s failures=%s", h.oneOf("1.1", "1", "inf"), h.oneOf("yes", "no"), h.oneOf("0", "1", "3"))
	for range h.dice.IntN(5) {
		h.addWorker()
	}
	for range 2 + h.dice.IntN(7) {
		h.addStep()
	}
	for range 100 - cut {
		h.happen()
	}
	h.heal()
	h.checkResults()
	for _, name := range clientNames {
		h.say("leave by=%s", name)
	}
	h.say("settle")
	h.checkEmpty()
	return h.trace.String()
}

func (h *history) say(format string, args ...any) { h.do(fmt.Sprintf(format, args...)) }

func (h *history) oneOf(choices ...string) string { return choices[h.dice.IntN(len(choices))] }

func (h *history) rarely(choices ...string) string {
	if h.dice.IntN(3) > 0 {
		return ""
	}
	return h.oneOf(choices...)
}

func (h *history) addWorker() {
	h.say("worker %s threads=%s %s", h.oneOf(workerNames...), h.oneOf("1", "1", "2"), h.rarely("gpu=1", "gpu=2", "gpu=1 exclusive=yes", "memory=3e6"))
}

func (h *history) addStep() {
	name := fmt.Sprintf("%c", 'p'+len(h.names))
	shape := fmt.Sprintf("%s %s %s", name, h.oneOf("1", "1", "2", "3", "5", "12"), h.oneOf("1ms", "1ms", "20ms", "150ms", "600ms"))
	switch kind := h.dice.IntN(10); {
	case kind == 0:
		h.say("define %s is=data", shape)
		h.say("scatter %s to=a,b by=ann", name)
	case kind <= 2 && len(h.names) > 0:
		h.say("shuffle %s in=%s", shape, h.oneOf(h.names...))
	default:
		var inputs []string
		for _, i := range h.dice.Perm(len(h.names))[:min(len(h.names), h.dice.IntN(3))] {
			inputs = append(inputs, h.names[i]+h.rarely("~"))
		}
		h.say("define %s in=%s %s %s %s", shape, strings.Join(inputs, ","), h.rarely("bytes=1e6", "priority=1"),
			h.rarely("on=a", "on=b,host-c", "on=nobody loose=yes", "on=a loose=yes", "gpu=1", "gpu=2", "gpu=1 loose=yes"),
			h.rarely("fails=1", "fails=1000", "fails=2 retries=2", "fails=2 retries=1", "is=killer", "is=seceding", "is=actor", "is=producer"))
	}
	h.names = append(h.names, name)
}

func (h *history) someTasks() string {
	name := h.oneOf(h.names...)
	if h.dice.IntN(2) == 0 {
		return name
	}
	return h.steps[name][h.dice.IntN(len(h.steps[name]))].name
}

func (h *history) happen() {
	tasks, worker, client := h.someTasks(), h.oneOf(workerNames...), h.oneOf(clientNames[:2]...)
	switch roll := h.dice.IntN(100); {
	case roll < 35:
		h.say("run %s", h.oneOf("1ms", "5ms", "30ms", "100ms", "400ms"))
	case roll < 53:
		h.say("submit %s by=%s", tasks, h.oneOf(client, client, client, FireAndForget))
	case roll < 66:
		h.say("%s %s by=%s %s", h.oneOf("release", "release", "cancel", "retry"), tasks, client, h.rarely("force=yes"))
	case roll < 70:
		h.say("release %s by=%s", tasks, client)
		h.say("submit %s by=%s", tasks, client)
	case roll < 73:
		h.say("scatter %s to=%s by=%s", tasks, worker, client)
	case roll < 76:
		h.say("drop %s from=%s by=%s", tasks, worker, client)
	case roll < 78:
		h.say("%s by=%s", h.oneOf("leave", "leave", "leave", "restart"), client)
	case roll < 87:
		h.addWorker()
	default:
		h.say("%s %s", h.oneOf("kill", "kill", "pause", "resume", "resume", "drain", "undrain"), worker)
	}
}

// heal leaves workers for every task, and replaces those that die.
func (h *history) heal() {
	h.say("set replace=yes")
	h.say("run 200ms")
	for _, name := range workerNames {
		h.say("undrain %s", name)
		h.say("resume %s", name)
	}
	h.say("worker %s spare gpu=2", strings.Join(workerNames, " "))
	h.say("settle")
}
