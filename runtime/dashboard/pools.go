package dashboard

import (
	"maps"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	keptSizes = 600
	// Changes within sizeGrain seconds share a point.
	sizeGrain = 0.25
)

type pools map[string]*pool

// pool is the history of one, since this head started.
type pool struct {
	sizes []sizeAt
	// seconds is the time that its replicas had run for at countedAt.
	seconds, countedAt float64
}

type size struct {
	Wanted   int `json:"wanted"`
	Pending  int `json:"pending"`
	Starting int `json:"starting"`
	Ready    int `json:"ready"`
	Draining int `json:"draining"`
}

type sizeAt struct {
	Time float64 `json:"time"`
	size
}

func (all pools) take(statuses []spec.PoolStatus, now float64) {
	for _, status := range statuses {
		if all[status.Name] == nil {
			all[status.Name] = &pool{}
		}
		all[status.Name].take(size{status.Desired, status.Pending, status.Starting, status.Ready, status.Draining}, now)
	}
	maps.DeleteFunc(all, func(_ string, p *pool) bool { return p.countedAt != now })
}

func (p *pool) take(present size, now float64) {
	if len(p.sizes) > 0 {
		p.seconds = p.secondsAt(now)
	}
	switch p.countedAt = now; {
	case len(p.sizes) > 0 && p.latest().size == present:
	case len(p.sizes) > 0 && now-p.latest().Time < sizeGrain:
		p.latest().size = present
	default:
		p.sizes = append(last(p.sizes, keptSizes-1), sizeAt{now, present})
	}
}

func (p *pool) latest() *sizeAt { return &p.sizes[len(p.sizes)-1] }

// secondsAt counts each replica for as long as it holds a place, which a pending one does not.
func (p *pool) secondsAt(now float64) float64 {
	s := p.latest()
	return p.seconds + float64(s.Starting+s.Ready+s.Draining)*max(0, now-p.countedAt)
}

func (p *pool) hoursAt(now float64) float64 { return p.secondsAt(now) / 3600 }
