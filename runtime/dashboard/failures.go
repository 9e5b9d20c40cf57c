package dashboard

import (
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	keptFailures = 100
	// keptOfAKind keeps a flood of one failure from hiding the others.
	keptOfAKind = 5
)

// failures are the latest, oldest first.
type failures struct {
	kept []failure
	seen int
}

type failure struct {
	ID   int     `json:"id"`
	Time float64 `json:"time"`
	Kind string  `json:"kind"`
	engine.Failure
}

func (f *failures) take(reported []engine.Kind, now float64) {
	for _, k := range reported {
		for _, reported := range k.Failures {
			f.seen++
			reported.Key = shortName(reported.Key)
			f.add(failure{f.seen, now, shortName(k.Name), reported})
		}
	}
}

func (f *failures) add(added failure) {
	alike := 0
	for i, earlier := range slices.Backward(f.kept) {
		if earlier.Kind != added.Kind {
			continue
		}
		if alike++; alike == keptOfAKind {
			f.kept = slices.Delete(f.kept, i, i+1)
			break
		}
	}
	f.kept = append(last(f.kept, keptFailures-1), added)
}

// headlines leave out what a page asks for only when a failure is opened.
func (f *failures) headlines() []failure {
	headlines := slices.Clone(f.kept)
	for i := range headlines {
		headlines[i].Exception, headlines[i].Traceback = shortName(headlines[i].Exception), ""
	}
	return headlines
}

func (f *failures) find(id int) (failure, bool) {
	if i := slices.IndexFunc(f.kept, func(kept failure) bool { return kept.ID == id }); i >= 0 {
		return f.kept[i], true
	}
	return failure{}, false
}
