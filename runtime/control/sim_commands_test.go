package control_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// commands is the language of scenarios. The property tests speak it too, so
// a case that fails can be pasted into a scenario.
var commands = map[string]func(*world, args){
	// pool NAME [replicas=N | min=N max=N idle=D | kept] [SETTING=VALUE...]: an apply.
	"pool": applyPool,
	// unstore POOL: its spec disappears.
	"unstore": func(w *world, a args) {
		w.pools, w.news = slices.DeleteFunc(w.pools, func(p control.Pool) bool { return p.Name == a.words[0] }), true
	},
	// damage POOL, restore POOL: its spec cannot be read, and then can again.
	"damage":  func(w *world, a args) { w.pool(a.words[0]).Unreadable, w.news = true, true },
	"restore": func(w *world, a args) { w.pool(a.words[0]).Unreadable, w.news = false, true },

	// set [capacity=N] [queue=D] [boot=D] [granted=D] [move=D] [pace=D] [lag=D] [jitter=SEED]
	"set": func(w *world, a args) {
		option(a, "capacity", &w.backend.capacity, a.number)
		option(a, "queue", &w.backend.queueTime, a.duration)
		option(a, "boot", &w.backend.bootTime, a.duration)
		option(a, "granted", &w.backend.granted, a.duration)
		option(a, "move", &w.engine.moveTime, a.duration)
		option(a, "pace", &w.engine.pace, a.duration)
		option(a, "lag", &w.engine.lag, a.duration)
		option(a, "jitter", &w.jitter, func(seed string) *rand.Rand { return rand.New(rand.NewPCG(uint64(a.number(seed)), 0)) })
	},
	// starts POOL FATE...: what becomes of its next starts; the last repeats.
	"starts": func(w *world, a args) {
		var next []fate
		for _, word := range a.words[1:] {
			if !slices.Contains(fates, fate(word)) {
				w.t.Fatalf("%q is none of %v", word, fates)
			}
			next = append(next, fate(word))
		}
		w.backend.fates[a.words[0]] = next
	},
	// heal: the backend has room for every replica and holds none, and all new ones work.
	"heal": func(w *world, _ args) {
		w.backend.capacity = unlimited
		clear(w.backend.fates)
		for _, j := range w.backend.jobs {
			if j.fate == neverFits {
				j.fate = works
			}
			if j.Phase == spec.Queued && j.Failure != nil {
				j.Failure, w.news = nil, true
			}
		}
	},

	// submit COUNT DURATION [needs=NAME:N] [loose] [pinned] [unseen] [result=SIZE] [every=D times=N]
	"submit": submitTasks,
	// scatter REPLICA SIZE...
	"scatter": func(w *world, a args) {
		to := a.worker()
		for _, size := range a.words[1:] {
			to.data, w.engine.changed = append(to.data, datum{bytes: a.size(size), scattered: true}), true
		}
	},
	// release: clients drop all their data, and the tasks that have not begun.
	"release": func(w *world, _ args) {
		for _, worker := range w.engine.workers {
			worker.data = nil
		}
		w.engine.waiting, w.engine.changed = nil, true
	},

	// These take a REPLICA.
	"kill": func(w *world, a args) { w.backend.end(a.job(), "killed") },
	"vanish": func(w *world, a args) {
		j := a.job()
		w.backend.end(j, "")
		w.backend.jobs = slices.DeleteFunc(w.backend.jobs, func(other *job) bool { return other == j })
	},
	"kill-worker": func(w *world, a args) {
		victim := a.worker()
		victim.job.Deaths = append(victim.job.Deaths, spec.Problem{Code: spec.WorkerDied, Message: "worker " + victim.name + " got SIGKILL"})
		w.engine.remove(victim)
		w.news = true
	},
	"crash-loop": func(w *world, a args) {
		a.job().Failure, w.news = &spec.Problem{Code: spec.OutOfMemory, Message: "its workers keep passing their memory limit"}, true
		w.backend.killWorkers(a.job())
	},
	"leak": func(w *world, a args) { a.worker().stuck, w.engine.changed = true, true },
	"hold": func(w *world, a args) {
		a.job().Failure, w.news = &spec.Problem{Code: spec.LaunchRefused, Message: "an administrator holds the job"}, true
	},
	"unhold": func(w *world, a args) { a.job().Failure, w.news = nil, true },
	// extend REPLICA DURATION: its deadline moves, to earlier if that is negative.
	"extend": func(w *world, a args) { w.backend.limit(a.job(), a.job().Deadline.Add(a.duration(a.words[1]))) },
	// evict REPLICA GRACE
	"evict": func(w *world, a args) {
		j := a.job()
		j.Evicted, w.news = true, true
		w.after(a.duration(a.words[1]), func() { w.backend.end(j, "evicted") })
	},
	// unlist REPLICA DURATION: it runs on, but the backend leaves it out.
	"unlist": func(w *world, a args) {
		j := a.job()
		j.hidden, w.news = true, true
		w.after(a.duration(a.words[1]), func() { j.hidden, w.news = false, true })
	},

	// restart-head DOWNTIME [amnesia]
	"restart-head": func(w *world, a args) { w.restartHead(a.duration(a.words[0]), a.has("amnesia")) },
	// run DURATION
	"run":    func(w *world, a args) { w.run(a.duration(a.words[0])) },
	"settle": func(w *world, _ args) { w.settle() },
}

func (w *world) do(line string) {
	fields := strings.Fields(line)
	a := args{world: w, options: map[string]string{}}
	for _, field := range fields[1:] {
		if key, value, ok := strings.Cut(field, "="); ok {
			a.options[key] = value
		} else {
			a.words = append(a.words, field)
		}
	}
	command := commands[fields[0]]
	if command == nil {
		w.t.Fatalf("unknown command in %q", line)
	}
	command(w, a)
	if len(a.options) > 0 {
		w.t.Fatalf("unknown options %v in %q", a.options, line)
	}
}

func applyPool(w *world, a args) {
	if w.pool(a.words[0]) == nil {
		w.pools = append(w.pools, control.Pool{
			Name: a.words[0], Processes: 1, Threads: 1, Memory: 1 << 30, DrainTimeout: 10 * time.Minute, StartTimeout: 10 * time.Minute,
		})
	}
	p := w.pool(a.words[0])
	switch {
	case a.has("kept"):
		p.Replicas, p.Autoscaler = nil, nil
	case a.options["replicas"] != "":
		p.Replicas, p.Autoscaler = new(int), nil
		option(a, "replicas", p.Replicas, a.number)
	case a.options["max"] != "":
		p.Replicas, p.Autoscaler = nil, &control.Autoscaler{IdleTimeout: 2 * time.Minute, TargetDuration: 5 * time.Second}
		option(a, "min", &p.Autoscaler.Min, a.number)
		option(a, "max", &p.Autoscaler.Max, a.number)
		option(a, "idle", &p.Autoscaler.IdleTimeout, a.duration)
	}
	option(a, "processes", &p.Processes, a.number)
	option(a, "threads", &p.Threads, a.number)
	option(a, "memory", &p.Memory, a.size)
	option(a, "resources", &p.Resources, a.resources)
	option(a, "drain_timeout", &p.DrainTimeout, a.duration)
	option(a, "start_timeout", &p.StartTimeout, a.duration)
	option(a, "walltime", &p.Walltime, a.duration)
	p.Exclusive = p.Exclusive || a.has("exclusive")
	p.Deleting, p.Unreadable = a.has("deleting"), false
	p.Revision = spec.Digest(p.Processes, p.Threads, p.Memory, p.Resources, p.Exclusive, p.Walltime)
	w.applies++
	p.Attempt, w.news = strconv.Itoa(w.applies), true
}

func submitTasks(w *world, a args) {
	b := batch{duration: a.duration(a.words[1]), loose: a.has("loose"), pinned: a.has("pinned")}
	b.estimate = b.duration
	if a.has("unseen") {
		b.estimate = unseenEstimate
	}
	option(a, "needs", &b.needs, a.resources)
	option(a, "result", &b.result, a.size)
	times, every := 1, time.Duration(0)
	option(a, "times", &times, a.number)
	option(a, "every", &every, a.duration)
	for i := range times {
		w.after(time.Duration(i)*every, func() { w.engine.submit(a.number(a.words[0]), b) })
	}
}

type args struct {
	*world
	words   []string
	options map[string]string
}

// option consumes an option, if it was given.
func option[T any](a args, key string, into *T, parse func(string) T) {
	if text, given := a.options[key]; given {
		*into = parse(text)
		delete(a.options, key)
	}
}

func parsed[T any](t failer, text string, parse func(string) (T, error)) T {
	value, err := parse(text)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return value
}

func (a args) has(word string) bool               { return slices.Contains(a.words, word) }
func (a args) number(text string) int             { return parsed(a.t, text, strconv.Atoi) }
func (a args) duration(text string) time.Duration { return parsed(a.t, text, time.ParseDuration) }

func (a args) size(text string) int64 {
	return parsed(a.t, text, func(text string) (int64, error) { return spec.Size(text).Parse() })
}

func (a args) resources(text string) map[string]float64 {
	name, amount, _ := strings.Cut(text, ":")
	return map[string]float64{name: float64(a.number(cmp.Or(amount, "1")))}
}

func (a args) job() *job {
	j := a.backend.job(a.words[0])
	if j == nil {
		a.t.Fatalf("there is no replica %s", a.words[0])
	}
	return j
}

// worker is the first that the named replica has registered.
func (a args) worker() *worker {
	j := a.job()
	i := slices.IndexFunc(a.engine.workers, func(w *worker) bool { return w.job == j })
	if i < 0 {
		a.t.Fatalf("replica %s has no worker", j.Name)
	}
	return a.engine.workers[i]
}
