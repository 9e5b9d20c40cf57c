package state

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/scenario"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// In a scenario the worker is at near:1, with one thread and one licence. A name such as x*3 stands for x0 x1 x2.
func TestScenarios(t *testing.T) {
	scenario.PlayAll(t, func(t *testing.T) scenario.World {
		p := &play{t: t, runs: map[string]uint64{}}
		p.s = New(Settings{
			Address: "near:1", Threads: 1, Resources: map[string]float64{"licence": 1}, MostFetches: 50, FetchBytes: 50e6, FetchingBytes: 100e6,
		}, p)
		p.s.SetRunning(true)
		return scenario.World{Do: p.do, Output: p.output, Check: func() { checkInvariants(t, p.s) }}
	})
}

// play is an Outbox that writes down what it is told.
type play struct {
	t     *testing.T
	s     *State
	runs  map[string]uint64
	last  uint64
	lines [][]string
}

func (p *play) do(command string) {
	words, options := []string{}, map[string]string{}
	for word := range strings.FieldsSeq(command) {
		name, value, isOption := strings.Cut(word, "=")
		stem, count, isMany := strings.Cut(word, "*")
		switch {
		case isOption:
			options[name] = value
		case isMany:
			for i := range int(p.number(count)) {
				words = append(words, fmt.Sprint(stem, i))
			}
		default:
			words = append(words, word)
		}
	}
	switch verb, names := words[0], words[1:]; verb {
	case "wait":
		p.s.Now += p.seconds(names[0])
	case "recalled":
		p.s.Recalled()
	case "pause", "resume":
		p.s.SetRunning(verb == "resume")
	case "watch":
		p.s.SetWatched(true)
	case "warm":
		p.s.pace = overhead
	case "fetched":
		got := map[Key]bool{}
		for _, name := range names {
			got[wire.TextKey(name)] = true
		}
		p.s.Fetched(Transfer{Source: options["from"]}, got)
	default:
		for _, name := range names {
			p.doWith(verb, name, options)
		}
	}
	p.s.Dispatch()
}

func (p *play) doWith(verb, name string, options map[string]string) {
	key, run := []byte(wire.TextKey(name)), p.runs[name]
	if task := p.s.tasks[Key(key)]; task != nil && task.active != nil && verb != "steal" {
		run = task.active.ID
	}
	switch verb {
	case "compute":
		p.compute(name, options)
	case "free":
		p.s.Free(key)
	case "drop-replica":
		p.s.DropReplica(key)
	case "steal":
		p.s.AskBack(key, run)
	case "refresh":
		p.s.Refresh(key, wire.Encode(strings.Split(options["at"], ",")))
	case "scatter":
		p.s.Store(key, 1)
	case "finish":
		p.report("finished", p.s.Finish(run, int64(p.number(options["bytes"])), p.seconds(options["took"])))
		p.s.Dispatch()
	case "fail":
		p.report("failed", p.s.Fail(run, Erred, 0))
	case "secede":
		p.report("seceded", p.s.Secede(run))
	case "return":
		p.s.Return(run)
	case "busy":
		p.s.Busy([]byte(name))
	case "unreachable":
		p.s.Unreachable([]byte(name))
	case "unreadable":
		for _, r := range p.s.Unreadable([]byte(name)) {
			p.report("failed", r)
		}
	case "leave":
		p.s.RemovePeer([]byte(name))
	default:
		p.t.Fatalf("there is no command %q", verb)
	}
}

// compute gives each input the same holders and size.
func (p *play) compute(name string, options map[string]string) {
	p.last++
	p.runs[name] = p.last
	r := &Run{ID: p.last, Priority: Priority{-p.number(options["priority"]), 0, float64(p.last)}}
	if amount := options["licence"]; amount != "" {
		r.Resources = map[string]float64{"licence": p.number(amount)}
	}
	var inputs []Input
	for input := range strings.FieldsFuncSeq(options["in"], func(r rune) bool { return r == ',' }) {
		inputs = append(inputs, Input{[]byte(wire.TextKey(input)), wire.Encode(strings.Split(options["at"], ",")), int64(p.number(options["bytes"]))})
	}
	p.s.Compute([]byte(wire.TextKey(name)), r, inputs)
}

func (p *play) number(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil && text != "" {
		p.t.Fatal(err)
	}
	return number
}

func (p *play) seconds(text string) float64 {
	duration, err := time.ParseDuration(text)
	if err != nil && text != "" {
		p.t.Fatal(err)
	}
	return duration.Seconds()
}

// say joins keys to the last line if that says the same.
func (p *play) say(what string, keys ...Key) {
	if len(p.lines) == 0 || p.lines[len(p.lines)-1][0] != what {
		p.lines = append(p.lines, []string{what})
	}
	for _, key := range keys {
		p.lines[len(p.lines)-1] = append(p.lines[len(p.lines)-1], key.Value().Text())
	}
}

func (p *play) report(what string, r *Run) {
	if r != nil {
		p.say("scheduler: "+what, r.Task.Key)
	}
}

func (p *play) output() string {
	var text strings.Builder
	for _, words := range p.lines {
		if len(words) > 8 {
			words = []string{words[0], words[1], "to", words[len(words)-1]}
		}
		fmt.Fprintln(&text, strings.Join(words, " "))
	}
	p.lines = nil
	counts := p.s.Counts()
	text.WriteString("=")
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, " %d %s", counts[status], status)
	}
	return text.String() + "\n"
}

func (p *play) Start(r *Run)             { p.say("host: run", r.Task.Key) }
func (p *play) Recall()                  { p.say("host: recall") }
func (p *play) Drop(key Key)             { p.say("host: drop", key) }
func (p *play) AlreadyHas(r *Run)        { p.report("already has", r) }
func (p *play) Gained(key Key)           { p.say("scheduler: has a copy of", key) }
func (p *play) Lost(key Key)             { p.say("scheduler: has no copy of", key) }
func (p *play) AskForHolders(keys []Key) { p.say("scheduler: who has", keys...) }

func (p *play) Moved(t *Task, from Status) {
	p.say(fmt.Sprintf("plugins: %s to %s", from, t.status), t.Key)
}

func (p *play) Answer(key Key, _ uint64, was Status) {
	p.say("scheduler: asked back while "+was.String(), key)
}

func (p *play) Fetch(peer string, tasks []*Task) {
	for _, t := range tasks {
		p.say("host: fetch from "+peer, t.Key)
	}
}
