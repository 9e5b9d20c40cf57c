package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	// A kind that has had no tasks for restSeconds makes way once other work comes.
	restSeconds = 3
	shownKinds  = 60
)

// kinds follows those that the scheduler tells apart.
type kinds struct {
	byName    map[string]*kind
	forgotten int
}

type kind struct {
	engine.Kind
	// before is how it stood as its progress began, which was at began. It last had tasks at busyAt.
	before        engine.Kind
	began, busyAt float64
}

func (all *kinds) take(reported []engine.Kind, now float64) {
	present, changed := merge(reported), false
	maps.DeleteFunc(all.byName, func(name string, _ *kind) bool { return present[name] == nil })
	for name, p := range present {
		if all.byName[name] == nil {
			all.byName[name] = &kind{}
		}
		changed = changed || !maps.Equal(p.Entered, all.byName[name].Entered)
	}
	for name, k := range all.byName {
		p := present[name]
		if p.Entered["waiting"] < k.Entered["waiting"] || p.Entered["forgotten"] < k.Entered["forgotten"] {
			*k = kind{} // the scheduler has dropped it, and begun again
		} else if changed && len(k.Tasks) == 0 && now-k.busyAt >= restSeconds {
			k.before, k.began = k.Kind, 0
		}
		if len(p.Tasks) > 0 || !maps.Equal(p.Entered, k.Entered) {
			k.began, k.busyAt = cmp.Or(k.began, now), now
		}
		all.forgotten += p.Entered["forgotten"] - k.Entered["forgotten"]
		k.Kind = *p
	}
}

// merge adds up the kinds whose names are the same once they are cut short.
func merge(reported []engine.Kind) map[string]*engine.Kind {
	merged := map[string]*engine.Kind{}
	for _, k := range reported {
		name := shortName(k.Name)
		if merged[name] == nil {
			merged[name] = &engine.Kind{Name: name, Tasks: map[string]int{}, Entered: map[string]int{}}
		}
		sum := merged[name]
		sum.Seconds += k.Seconds
		for state, count := range k.Tasks {
			sum.Tasks[state] += count
		}
		for state, count := range k.Entered {
			sum.Entered[state] += count
		}
	}
	return merged
}

// progress is one bar. Done counts runs, so a result that is lost and computed again counts twice.
type progress struct {
	Name    string  `json:"name"`
	Done    int     `json:"done"`
	Held    int     `json:"held"`
	Failed  int     `json:"failed"`
	Running int     `json:"running"`
	Queued  int     `json:"queued"`
	Waiting int     `json:"waiting"`
	Seconds float64 `json:"seconds"`

	began float64
}

func (p progress) left() int  { return p.Running + p.Queued + p.Waiting }
func (p progress) total() int { return p.Done + p.Failed + p.left() }

// progress returns the bars in the order of their start, and how many there was no room for.
func (all *kinds) progress() (bars []progress, hidden int) {
	for _, k := range all.byName {
		since := func(state string) int { return k.Entered[state] - k.before.Entered[state] }
		bar := progress{
			Name: k.Name, Done: max(since("memory"), k.Tasks["memory"]), Held: k.Tasks["memory"], Failed: since("erred"), Running: k.Tasks["processing"],
			Queued: k.Tasks["queued"] + k.Tasks["no-worker"], Waiting: k.Tasks["waiting"], Seconds: k.Seconds - k.before.Seconds, began: k.began,
		}
		if bar.total() > 0 {
			bars = append(bars, bar)
		}
	}
	slices.SortFunc(bars, func(a, b progress) int {
		return cmp.Or(cmp.Compare(b.left(), a.left()), cmp.Compare(b.began, a.began), cmp.Compare(a.Name, b.Name))
	})
	shown := bars[:min(len(bars), shownKinds)]
	slices.SortFunc(shown, func(a, b progress) int {
		return cmp.Or(cmp.Compare(a.began, b.began), cmp.Compare(b.total(), a.total()), cmp.Compare(a.Name, b.Name))
	})
	return shown, len(bars) - len(shown)
}
