package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// command is a line of a script: a verb, words, and options with an equals sign.
type command struct {
	*world
	words   []string
	options map[string]string
}

// do plays a line. Where it takes TASKS, "x" is a whole step and "x.3" one task of it.
//
//	set [saturation=] [adapts=no] [failures=] [trace=no] [replace=yes]
//	worker NAME... [threads=] [gpu=] [memory=] [exclusive=yes]
//	pause|resume|drain|undrain|kill NAME
//	define STEP COUNT DURATION [in=] [bytes=] [on=] [gpu=] [loose=yes] [priority=] [retries=] [fails=] [is=]
//	shuffle STEP COUNT DURATION in=STEP
//	submit|release|cancel|retry TASKS... [by=CLIENT] [force=yes]
//	scatter TASKS to=NAME,...
//	drop TASKS from=NAME
//	leave [by=CLIENT] | restart | run DURATION | settle
func (w *world) do(line string) {
	fmt.Fprintln(&w.script, strings.TrimSpace(line))
	fields := strings.Fields(line)
	c := command{world: w, options: map[string]string{}}
	for _, field := range fields[1:] {
		if name, value, is := strings.Cut(field, "="); is {
			c.options[name] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	switch verb := fields[0]; verb {
	case "set":
		c.set()
	case "worker":
		c.addWorkers()
	case "pause", "resume", "drain", "undrain", "kill":
		c.changeWorker(verb)
	case "define":
		c.define()
	case "shuffle":
		c.defineShuffle()
	case "run":
		w.run(c.duration(c.words[0]))
	case "settle":
		w.settle()
	default:
		w.stimulate(func() { c.asClient(verb) })
	}
}

func (c command) number(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	c.must(err == nil, "%v", err)
	return number
}

func (c command) option(name string, otherwise float64) float64 {
	if c.options[name] == "" {
		return otherwise
	}
	return c.number(c.options[name])
}

func (c command) list(name string) []string {
	return strings.FieldsFunc(c.options[name], func(r rune) bool { return r == ',' })
}

func (c command) flag(name string, otherwise bool) bool {
	return c.options[name] == "yes" || otherwise && c.options[name] == ""
}

func (c command) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	c.must(err == nil, "%v", err)
	return duration
}

func (c command) resources() map[string]float64 {
	if gpus := c.option("gpu", 0); gpus > 0 {
		return map[string]float64{"GPU": gpus}
	}
	return nil
}

func (c command) set() {
	settings := &c.s.settings
	settings.Saturation = c.option("saturation", settings.Saturation)
	settings.AllowedFailures = int(c.option("failures", float64(settings.AllowedFailures)))
	settings.Adapts = c.flag("adapts", settings.Adapts)
	c.quiet, c.replacesDead = !c.flag("trace", !c.quiet), c.flag("replace", c.replacesDead)
}

func (c command) addWorkers() {
	for _, name := range c.words {
		if c.named(name) == nil {
			c.stimulate(func() {
				c.join(WorkerInfo{
					Name: name, Host: "host-" + name, Threads: int(c.option("threads", 1)), Resources: c.resources(),
					MemoryLimit: int64(c.option("memory", 0)), Exclusive: c.flag("exclusive", false),
				})
			})
		}
	}
}

func (w *world) join(info WorkerInfo) {
	info.Address = fmt.Sprintf("tcp://%s:%d", info.Host, len(w.workers))
	worker := &simWorker{
		world: w, known: w.s.AddWorker(info),
		data: map[*recipe]uint64{}, fetching: map[*recipe]bool{}, shuffles: map[string]*simShuffle{},
	}
	worker.known.Link, w.workers = worker, append(w.workers, worker)
	w.s.SetRunning(worker.known, true)
}

func (w *world) named(name string) *simWorker {
	for _, worker := range w.s.Workers() {
		if worker.Name == name {
			return simOf(worker)
		}
	}
	return nil
}

func (c command) changeWorker(verb string) {
	switch worker := c.named(c.words[0]); {
	case worker == nil || worker.dead:
	case verb == "kill":
		worker.die()
	case verb == "pause" || verb == "resume":
		worker.pause(verb == "pause")
	default:
		c.stimulate(func() { c.s.SetDraining(worker.known, verb == "drain") })
	}
}

func (c command) rules() *Rules {
	if !slices.ContainsFunc([]string{"on", "gpu", "retries", "priority"}, func(name string) bool { return c.options[name] != "" }) {
		return nil
	}
	priority := c.option("priority", 0)
	return &Rules{
		Workers: c.list("on"), Resources: c.resources(), Loose: c.flag("loose", false),
		Retries: int(c.option("retries", 0)), Priority: &priority,
	}
}

func (c command) addStep(step string, count int, inputsOf func(i int) []*recipe) []*recipe {
	is := func(trait string) bool { return slices.Contains(c.list("is"), trait) }
	for i := range count {
		index := len(c.steps[step])
		r := &recipe{
			key: wire.Encode([]any{step, index}).Key(), name: fmt.Sprintf("%s.%d", step, index), index: index, inputs: inputsOf(i),
			duration: c.duration(c.words[2]), bytes: int64(c.option("bytes", 100)), rules: c.rules(), fails: int(c.option("fails", 0)),
			kills: is("killer"), secedes: is("seceding"), actor: is("actor"), data: is("data"), producer: is("producer"),
		}
		if strings.HasPrefix(step, barrierPrefix) {
			r.key, r.name = wire.TextKey(step), step
		}
		r.value = combine(r.key, valuesOf(r.inputs))
		c.recipes[r.key], c.steps[step] = r, append(c.steps[step], r)
	}
	return c.steps[step]
}

func valuesOf(recipes []*recipe) (values []uint64) {
	for _, r := range recipes {
		values = append(values, r.value)
	}
	return values
}

// define adds to a step. It gives each task its share of each input step, and with "~" after that step's name, the neighbours of its share too.
func (c command) define() {
	count := int(c.number(c.words[1]))
	c.addStep(c.words[0], count, func(i int) (inputs []*recipe) {
		for _, name := range c.list("in") {
			name, overlaps := strings.CutSuffix(name, "~")
			step := c.steps[name]
			from := i * len(step) / count
			to := max(from+1, (i+1)*len(step)/count)
			if overlaps {
				from, to = max(0, from-1), min(len(step), to+1)
			}
			inputs = append(inputs, step[from:to]...)
		}
		return inputs
	})
}

func (c command) defineShuffle() {
	id, sources := c.words[0], c.steps[c.options["in"]]
	transfers := c.addStep("send"+id, len(sources), func(i int) []*recipe { return sources[i : i+1] })
	barriers := c.addStep(barrierPrefix+id, 1, func(int) []*recipe { return transfers })
	outputs := c.addStep(id, int(c.number(c.words[1])), func(int) []*recipe { return barriers })
	for i, step := range [][]*recipe{transfer: transfers, barrier: barriers, output: outputs} {
		for _, r := range step {
			r.shuffle, r.role, r.value = id, role(i), combine(r.key, valuesOf(sources))
		}
	}
}

func (c command) tasks() (recipes []*recipe, keys []Key) {
	for _, word := range c.words {
		name, index, one := strings.Cut(word, ".")
		step := c.steps[name]
		c.must(len(step) > 0, "there is no step %s", name)
		if one {
			step = step[int(c.number(index)):][:1]
		}
		for _, r := range step {
			recipes, keys = append(recipes, r), append(keys, r.key)
		}
	}
	return recipes, keys
}

func (c command) asClient(verb string) {
	client := c.s.Client(cmp.Or(c.options["by"], "client"))
	if c.futures[client] == nil {
		c.futures[client] = map[Key]*future{}
	}
	futures := c.futures[client]
	recipes, keys := c.tasks()
	for _, key := range keys {
		if (verb == "submit" || verb == "scatter") && futures[key] == nil && client.ID != FireAndForget {
			futures[key] = &future{}
		}
	}
	switch verb {
	case "submit":
		c.s.Submit(client, graphOf(recipes))
	case "scatter":
		c.scatter(client, recipes)
	case "release":
		maps.DeleteFunc(futures, func(key Key, _ *future) bool { return slices.Contains(keys, key) })
		c.s.Release(client, keys)
	case "cancel":
		c.s.Cancel(client, keys, c.flag("force", false), Cancellation{Reason: "asked"})
	case "retry":
		var tasks []*Task
		for _, key := range keys {
			if futures[key] != nil {
				tasks = append(tasks, c.s.Task(key))
			}
		}
		c.s.Retry(tasks)
	case "drop":
		for _, key := range keys {
			if t, worker := c.s.Task(key), c.named(c.options["from"]); t != nil && worker != nil {
				c.s.DropCopy(t, worker.known)
			}
		}
	case "leave":
		delete(c.futures, client)
		c.s.RemoveClient(client)
	case "restart":
		clear(c.futures)
		c.s.Restart()
	default:
		c.fail("there is no command %s", verb)
	}
}

func (c command) scatter(client *Client, recipes []*recipe) {
	var data []Placed
	for _, r := range recipes {
		placed := Placed{Key: r.key, Bytes: r.bytes}
		for _, name := range c.list("to") {
			// A stock worker cannot take data for a task that it is running.
			if worker := c.named(name); worker != nil && !worker.dead && (worker.job(r) == nil || !worker.job(r).running) {
				worker.forget(worker.job(r))
				worker.data[r], placed.Workers = r.value, append(placed.Workers, worker.known)
			}
		}
		if len(placed.Workers) > 0 || r.data {
			data, r.scattered = append(data, placed), true
		} else if c.futures[client][r.key].status == Released {
			c.s.Submit(client, graphOf([]*recipe{r}))
		}
	}
	c.s.Scatter(client, data)
}

// graphOf orders tasks depth first, much as dask.order does.
func graphOf(wanted []*recipe) *Graph {
	g := &Graph{}
	indices := map[*recipe]int32{}
	var add func(*recipe) int32
	add = func(r *recipe) int32 {
		if index, added := indices[r]; added {
			return index
		}
		node := Node{Key: r.key, Rules: r.rules, Producer: r.producer}
		if !r.data {
			node.Spec.Header = []byte(r.name)
		}
		for _, input := range r.inputs {
			node.Inputs = append(node.Inputs, add(input))
		}
		node.Order, indices[r] = float64(len(g.Nodes)), int32(len(g.Nodes))
		if g.Nodes = append(g.Nodes, node); r.actor {
			g.Actors = append(g.Actors, indices[r])
		}
		return indices[r]
	}
	for _, r := range wanted {
		g.Wanted = append(g.Wanted, add(r))
	}
	return g
}
