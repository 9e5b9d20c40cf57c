package control_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/control"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world plays the head around a controller. It steps on news and at
// Output.Wake only, so a wake-up that the loop forgets is never made good.
type world struct {
	t      failer
	now    time.Time
	events []event
	// jitter, when set, varies every delay.
	jitter *rand.Rand

	pools   []control.Pool
	applies int
	backend backend
	engine  engine
	rules   rules

	controller *control.Controller
	heads      int
	headDown   bool
	news       bool
	load       control.Load
	out        control.Output
	steps      int
	onStep     func(control.Output)
}

type event struct {
	at time.Time
	do func()
	// moot, if set, tells of an event that no longer keeps the world from resting.
	moot func() bool
}

func newWorld(t failer) *world {
	w := &world{t: t, now: epoch, onStep: func(control.Output) {}}
	w.backend = backend{world: w, capacity: unlimited, queueTime: time.Second, bootTime: time.Second, fates: map[string][]fate{}}
	w.engine = engine{world: w, moveTime: time.Second}
	w.startHead(nil)
	return w
}

func (w *world) at(t time.Time, do func()) { w.schedule(event{at: t, do: do}) }

func (w *world) schedule(e event) {
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at.After(e.at) })
	w.events = slices.Insert(w.events, i, e)
}

func (w *world) after(d time.Duration, do func()) { w.at(w.now.Add(d), do) }

func (w *world) vary(d time.Duration) time.Duration {
	if w.jitter == nil {
		return d
	}
	return time.Duration(2 * w.jitter.Float64() * float64(d)).Round(time.Millisecond)
}

func (w *world) pool(name string) *control.Pool {
	if i := slices.IndexFunc(w.pools, func(p control.Pool) bool { return p.Name == name }); i >= 0 {
		return &w.pools[i]
	}
	return nil
}

func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	w.runUntil(end)
	w.now = end
}

// settle runs until nothing more will happen by itself.
func (w *world) settle() {
	const patience = 6 * time.Hour
	if !w.runUntil(w.now.Add(patience)) {
		w.t.Fatalf("settles: still active after %s\n%s", patience, w.status())
	}
}

func (w *world) runUntil(end time.Time) (quiet bool) {
	const spinLimit = 200
	for sameInstant := 0; sameInstant < spinLimit; sameInstant++ {
		for len(w.events) > 0 && !w.events[0].at.After(w.now) {
			due := w.events[0]
			w.events = w.events[1:]
			due.do()
		}
		w.backend.advance()
		w.engine.advance()
		next := w.out.Wake
		if !w.headDown && (w.news || !next.IsZero() && !next.After(w.now)) {
			w.step()
			continue
		}
		for len(w.events) > 0 && w.events[0].moot != nil && w.events[0].moot() {
			w.events = w.events[1:]
		}
		if len(w.events) > 0 && (next.IsZero() || w.events[0].at.Before(next)) {
			next = w.events[0].at
		}
		if next.IsZero() || next.After(end) {
			return next.IsZero()
		}
		if next.After(w.now) {
			w.now, sameInstant = next, 0
		}
	}
	w.t.Fatalf("settles: the loop spins at %s\n%s", w.now.Sub(epoch), w.status())
	return false
}

func (w *world) step() {
	in := control.Input{Now: w.now, Replicas: w.backend.list(), Load: w.load}
	for _, p := range w.pools {
		if p.Unreadable {
			p = control.Pool{Name: p.Name, Unreadable: true}
		}
		in.Pools = append(in.Pools, p)
	}
	w.news = false
	w.steps++
	w.out = w.controller.Step(in)
	w.onStep(w.out)
	if err := w.rules.check(in, w.out); err != nil {
		w.t.Fatalf("%v\n%s", err, w.status())
	}

	w.load.Losses = nil
	for i := range w.load.Workers {
		w.load.Workers[i].Active = false
	}
	w.backend.obey(w.out)
	w.engine.drains = w.out.Drains
}

// hear takes an observation, keeping what the loop has yet to see of the one before.
func (w *world) hear(load control.Load) {
	load.Losses = append(w.load.Losses, load.Losses...)
	for _, earlier := range w.load.Workers {
		for i := range load.Workers {
			if earlier.Active && earlier.Address == load.Workers[i].Address {
				load.Workers[i].Active = true
			}
		}
	}
	w.load, w.news = load, true
}

// restartHead loses every task and all data, and with amnesia what was saved too.
func (w *world) restartHead(downtime time.Duration, amnesia bool) {
	if w.headDown {
		return
	}
	var saved control.Saved
	if !amnesia {
		stored, err := json.Marshal(w.controller.Saved())
		if err == nil {
			err = json.Unmarshal(stored, &saved)
		}
		if err != nil {
			w.t.Fatalf("storing Saved: %v", err)
		}
	}
	w.headDown, w.load, w.out = true, control.Load{}, control.Output{}
	w.engine.reset()
	w.backend.loseHead()
	w.after(downtime, func() { w.startHead(saved) })
}

func (w *world) startHead(saved control.Saved) {
	w.controller = control.New(saved, strings.Repeat(string(rune('a'+w.heads%26)), 1+w.heads/26))
	w.heads++
	w.headDown, w.news, w.rules = false, true, newRules()
}
