package state

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

var seeds = flag.Uint64("seeds", 500, "how many random histories to play")

// The scheduler here is far more erratic than a real one, and messages to and from the host are late.
func TestEachRunIsAnsweredOnceAndNothingRemains(t *testing.T) {
	for seed := range *seeds {
		w := newWorld(t, seed)
		for range 400 {
			if w.chance.IntN(3) == 0 {
				w.order()
			}
			w.step()
		}
		w.calm = true
		w.s.SetRunning(true)
		w.finishAll()
		if len(w.awaited) > 0 {
			w.Fatalf("%v were never answered", w.awaited)
		}
		for i := range simKeys {
			w.s.Free([]byte(simKey(i)))
		}
		w.finishAll()
		if len(w.s.tasks)+len(w.host.data)+len(w.s.used)+len(w.s.offering)+w.s.fetches > 0 {
			w.Fatalf("this remains: %v in Go, %v in the host", w.s.Counts(), w.host.data)
		}
	}
}

const simKeys = 12

func simKey(i int) Key { return wire.TextKey(fmt.Sprint("k", i)) }

var simPeers = []string{"far:1", "far:2", "near:2"}

// world is a scheduler and the sockets around a State.
type world struct {
	t      *testing.T
	seed   uint64
	chance *rand.Rand
	s      *State
	host   simHost
	// toHost and toGo are messages on their way.
	toHost, toGo []func()
	awaited      map[Key]uint64
	lastRun      uint64
	// calm is set once peers no longer fail.
	calm bool
}

// simHost is the Python. data has the run that made each result, or 0.
type simHost struct {
	queue, running []*Run
	fetching       map[string][]Key
	data           map[Key]uint64
	given          map[Key]int
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, chance: rand.New(rand.NewPCG(seed, 0)), awaited: map[Key]uint64{}}
	w.host = simHost{fetching: map[string][]Key{}, data: map[Key]uint64{}, given: map[Key]int{}}
	w.s = New(Settings{
		Address: "near:1", Threads: 1 + w.chance.IntN(3), Resources: map[string]float64{"licence": 2},
		MostFetches: 1 + w.chance.IntN(3), FetchBytes: 50e6, FetchingBytes: 100e6, LogLength: 10,
	}, w)
	w.s.SetRunning(true)
	return w
}

func (w *world) Fatalf(format string, args ...any) {
	w.t.Fatalf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
}

func (w *world) somePeers() wire.Value { return wire.Encode(simPeers[w.chance.IntN(len(simPeers)):]) }

func (w *world) order() {
	number := w.chance.IntN(simKeys)
	key := simKey(number)
	switch kind := w.chance.IntN(20); {
	case kind < 9:
		w.lastRun++
		r := &Run{ID: w.lastRun, Priority: Priority{float64(w.chance.IntN(3))}}
		if w.chance.IntN(4) == 0 {
			r.Resources = map[string]float64{"licence": float64(1 + w.chance.IntN(2))}
		}
		var inputs []Input
		for _, i := range w.chance.Perm(number)[:min(number, w.chance.IntN(3))] {
			inputs = append(inputs, Input{[]byte(simKey(i)), w.somePeers(), w.chance.Int64N(60e6)})
		}
		w.awaited[key] = r.ID
		w.s.Compute([]byte(key), r, inputs)
	case kind < 14:
		delete(w.awaited, key)
		w.s.Free([]byte(key))
	case kind < 15:
		w.s.DropReplica([]byte(key))
	case kind < 17:
		w.s.AskBack([]byte(key), w.awaited[key])
	case kind < 18:
		w.host.data[key] = 0
		w.host.given[key]++
		w.s.Store([]byte(key), 1)
		w.toHost = append(w.toHost, func() { w.host.given[key]-- })
	case kind < 19:
		w.s.RemovePeer([]byte(simPeers[number%len(simPeers)]))
	default:
		w.s.SetRunning(number > 2)
	}
}

func (w *world) finishAll() {
	for range 3000 {
		if w.step(); len(w.toHost)+len(w.toGo)+len(w.s.inHost)+w.s.fetches == 0 && w.s.Deadline() == never {
			return
		}
	}
	w.Fatalf("it does not come to rest: %v", w.s.Counts())
}

func (w *world) step() {
	next := func(messages *[]func()) {
		if len(*messages) > 0 {
			first := (*messages)[0]
			*messages = (*messages)[1:]
			first()
		}
	}
	switch h := &w.host; w.chance.IntN(10) {
	case 0, 1, 2:
		next(&w.toHost)
	case 3, 4, 5:
		next(&w.toGo)
	case 6:
		if len(h.queue) > 0 && len(h.running) < w.s.settings.Threads {
			h.running, h.queue = append(h.running, h.queue[0]), h.queue[1:]
		}
	case 7:
		w.endRun()
	case 8:
		w.endFetch()
	default:
		w.s.Now += w.chance.Float64() * w.chance.Float64() * 0.05
	}
	w.s.Dispatch()
	checkInvariants(w, w.s)
}

func (w *world) store(key Key, run uint64) {
	if _, given := w.host.given[key]; !given {
		w.host.data[key] = run
	}
}

func (w *world) endRun() {
	h := &w.host
	if len(h.running) == 0 {
		return
	}
	i := w.chance.IntN(len(h.running))
	r := h.running[i]
	if w.chance.IntN(10) == 0 {
		w.toGo = append(w.toGo, func() { w.s.Secede(r.ID) })
		return
	}
	h.running = slices.Delete(h.running, i, i+1)
	lacks := slices.ContainsFunc(r.Inputs, func(input *Task) bool { _, has := h.data[input.Key]; return !has })
	if lacks || w.chance.IntN(10) == 0 {
		w.toGo = append(w.toGo, func() {
			if w.answered(w.s.Fail(r.ID, Erred, 0)) && lacks {
				w.Fatalf("%s failed for want of an input", r.Task.Key)
			}
		})
		return
	}
	w.store(r.Task.Key, r.ID)
	w.toGo = append(w.toGo, func() {
		// A scatter may have come first, and been freed since.
		if made, has := h.data[r.Task.Key]; w.answered(w.s.Finish(r.ID, 1, 0)) && (!has || made != r.ID) {
			w.Fatalf("run %d of %s is reported, and the host has that of %d (%t)", r.ID, r.Task.Key, made, has)
		}
	})
}

func (w *world) endFetch() {
	peers := slices.Sorted(maps.Keys(w.host.fetching))
	if len(peers) == 0 {
		return
	}
	peer := peers[w.chance.IntN(len(peers))]
	keys, got := w.host.fetching[peer], map[Key]bool{}
	delete(w.host.fetching, peer)
	news := func() { w.s.Fetched(Transfer{Source: peer}, got) }
	switch fault := w.chance.IntN(8); {
	case w.calm || fault > 2:
		for _, key := range keys {
			if w.calm || w.chance.IntN(5) > 0 {
				got[key] = true
				w.store(key, 0)
			}
		}
	case fault == 0:
		news = func() { w.s.Busy([]byte(peer)) }
	case fault == 1:
		news = func() { w.s.Unreachable([]byte(peer)) }
	default:
		w.store(keys[0], 0)
		news = func() {
			for _, r := range w.s.Unreadable([]byte(peer)) {
				w.answered(r)
			}
		}
	}
	w.toGo = append(w.toGo, news)
}

func (w *world) answered(r *Run) bool {
	if r != nil {
		w.settleDebt(r.Task.Key, r.ID)
	}
	return r != nil
}

func (w *world) settleDebt(key Key, run uint64) {
	if w.awaited[key] != run {
		w.Fatalf("run %d of %s is answered, and %d is awaited", run, key, w.awaited[key])
	}
	delete(w.awaited, key)
}

func (w *world) Start(r *Run) {
	w.toHost = append(w.toHost, func() { w.host.queue = append(w.host.queue, r) })
}

func (w *world) Recall() {
	w.toHost = append(w.toHost, func() {
		for _, r := range w.host.queue {
			w.toGo = append(w.toGo, func() { w.s.Return(r.ID) })
		}
		w.host.queue, w.toGo = nil, append(w.toGo, w.s.Recalled)
	})
}

func (w *world) Fetch(peer string, tasks []*Task) {
	var keys []Key
	for _, t := range tasks {
		keys = append(keys, t.Key)
	}
	w.toHost = append(w.toHost, func() {
		if w.host.fetching[peer] != nil {
			w.Fatalf("two fetches from %s are under way", peer)
		}
		w.host.fetching[peer] = keys
	})
}

func (w *world) Drop(key Key) {
	w.toHost = append(w.toHost, func() {
		if w.host.given[key] == 0 {
			delete(w.host.given, key)
			delete(w.host.data, key)
		}
	})
}

func (w *world) Answer(key Key, run uint64, was Status) {
	if was != Waiting {
		return
	}
	w.settleDebt(key, run)
	isIt := func(r *Run) bool { return r.ID == run }
	if slices.ContainsFunc(w.host.running, isIt) || slices.ContainsFunc(w.host.queue, isIt) {
		w.Fatalf("run %d of %s is given up, and the host has it", run, key)
	}
}

func (w *world) AskForHolders(keys []Key) {
	w.toGo = append(w.toGo, func() {
		for _, key := range keys {
			w.s.Refresh([]byte(key), w.somePeers())
		}
	})
}

func (w *world) AlreadyHas(r *Run) { w.answered(r) }

func (w *world) Gained(key Key) {
	if _, has := w.host.data[key]; !has {
		w.Fatalf("a copy of %s is reported, which the host lacks", key)
	}
}

func (w *world) Lost(Key)            {}
func (w *world) Moved(*Task, Status) {}
