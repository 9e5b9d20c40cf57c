package dashboard

import (
	"cmp"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	// A bar that has been at rest for restSeconds starts over with new tasks of its kind. If it has none left, any work ends it.
	restSeconds = 3
	shownKinds  = 60
	// keptKinds leaves room for the bars of those that the scheduler has just dropped.
	keptKinds = 1000
)

// kinds follows those that the scheduler tells apart.
type kinds struct {
	byName    map[string]*kind
	forgotten int
}

type counts struct{ engine.Kind }

func (c counts) left() int {
	return c.Tasks["waiting"] + c.Tasks["queued"] + c.Tasks["no-worker"] + c.Tasks["processing"]
}

// made is how many tasks there have ever been.
func (c counts) made() int {
	made := c.Entered["forgotten"]
	for _, count := range c.Tasks {
		made += count
	}
	return made
}

func (c counts) workedSince(earlier counts) bool {
	return c.left() > 0 || c.made() != earlier.made() || c.Entered["memory"] != earlier.Entered["memory"]
}

type kind struct {
	counts
	// before is how it stood as its bar began, which was at began. It last had work at busyAt.
	before        counts
	began, busyAt float64
	// dropped means that the scheduler no longer reports it, and would count afresh.
	dropped bool
}

func (all *kinds) take(reported []engine.Kind, now float64) {
	present, anyWork := merge(reported), false
	for name, p := range present {
		if k := all.byName[name]; k == nil || k.dropped || p.Entered["forgotten"] < k.Entered["forgotten"] {
			all.byName[name] = &kind{}
		}
		anyWork = anyWork || p.made() > all.byName[name].made()
	}
	for name, k := range all.byName {
		p, rested := present[name], now-k.busyAt >= restSeconds
		if p == nil {
			if k.dropped = true; rested && anyWork || len(all.byName) > keptKinds {
				delete(all.byName, name)
			}
			continue
		}
		if rested && (p.made() > k.made() || anyWork && len(k.Tasks) == 0) {
			k.before, k.began = k.counts, 0
		}
		if p.workedSince(k.counts) {
			k.began, k.busyAt = cmp.Or(k.began, now), now
		}
		all.forgotten += p.Entered["forgotten"] - k.Entered["forgotten"]
		k.counts = *p
	}
}

// merge adds up the kinds whose names are the same once they are cut short.
func merge(reported []engine.Kind) map[string]*counts {
	merged := map[string]*counts{}
	for _, k := range reported {
		name := shortName(k.Name)
		if merged[name] == nil {
			merged[name] = &counts{engine.Kind{Name: name, Tasks: map[string]int{}, Entered: map[string]int{}}}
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
	Name    string `json:"name"`
	Total   int    `json:"total"`
	Done    int    `json:"done"`
	Held    int    `json:"held"`
	Failed  int    `json:"failed"`
	Running int    `json:"running"`
	Queued  int    `json:"queued"`
	Waiting int    `json:"waiting"`
	// Dropped tasks were cancelled, or no longer needed after a failure.
	Dropped int     `json:"dropped"`
	Seconds float64 `json:"seconds"`

	began float64
}

func (k *kind) progress() progress {
	since := func(state string) int { return k.Entered[state] - k.before.Entered[state] }
	done := since("memory")
	unfinished := max(0, k.made()-k.before.made()-done-k.left())
	// One that failed may have succeeded since, on a retry.
	failed := min(since("erred"), max(k.Tasks["erred"], unfinished))
	dropped := max(0, unfinished-failed)
	return progress{
		Name: k.Name, Total: done + failed + dropped + k.left(), Done: done, Held: min(done, k.Tasks["memory"]), Failed: failed, Dropped: dropped,
		Running: k.Tasks["processing"], Queued: k.Tasks["queued"] + k.Tasks["no-worker"], Waiting: k.Tasks["waiting"],
		Seconds: k.Seconds - k.before.Seconds, began: k.began,
	}
}

// progressView has its bars in the order of their start. Its sums include those that there was no room for.
type progressView struct {
	Bars   []progress `json:"bars"`
	Hidden int        `json:"hidden"`
	Done   int        `json:"done"`
	Total  int        `json:"total"`
}

func (all *kinds) view() (v progressView) {
	var bars []progress
	for _, k := range all.byName {
		if bar := k.progress(); bar.Total > 0 {
			bars, v.Done, v.Total = append(bars, bar), v.Done+bar.Done, v.Total+bar.Total
		}
	}
	left := func(p progress) int { return p.Running + p.Queued + p.Waiting }
	slices.SortFunc(bars, func(a, b progress) int {
		return cmp.Or(cmp.Compare(left(b), left(a)), cmp.Compare(b.began, a.began), cmp.Compare(a.Name, b.Name))
	})
	v.Bars, v.Hidden = bars[:min(len(bars), shownKinds)], max(0, len(bars)-shownKinds)
	slices.SortFunc(v.Bars, func(a, b progress) int {
		return cmp.Or(cmp.Compare(a.began, b.began), cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name))
	})
	return v
}
