package dashboard

import "slices"

// span is one run, or several that are too small to tell apart.
type span struct {
	start, stop float64
	// busy is the seconds that its runs took.
	busy  float64
	count int
	// failed means that any of them did.
	failed bool
	// kind is that which took most of the time, if any took more than half. lead is its margin.
	kind string
	lead float64
}

func (s *span) absorb(next span) {
	s.stop, s.busy, s.count = max(s.stop, next.stop), s.busy+next.busy, s.count+next.count
	s.failed = s.failed || next.failed
	if next.kind == s.kind {
		s.lead += next.lead
	} else if s.lead -= next.lead; s.lead < 0 {
		s.kind, s.lead = next.kind, -s.lead
	}
}

// lane is a row of the task stream, in the order of its spans' starts.
type lane struct {
	spans []span
	// end is when the last of them stopped.
	end float64
}

// add keeps the lane to some room. It loses no run for that, only detail, and the oldest first.
func (l *lane) add(added span, room int, now float64) {
	at := len(l.spans)
	for at > 0 && l.spans[at-1].start > added.start {
		at--
	}
	l.spans, l.end = slices.Insert(l.spans, at, added), max(l.end, added.stop)
	if len(l.spans) <= room {
		return
	}
	for detail := float64(room); len(l.spans) > room*3/4; detail /= 2 {
		l.spans = coarsen(l.spans[:0], l.spans, func(s span) float64 { return max(1e-3, now-s.stop) / detail })
	}
	if cap(l.spans) > 2*room {
		l.spans = slices.Clone(l.spans)
	}
}

// coarsen appends spans to merged, as one wherever neighbours fit within their grain.
func coarsen(merged, spans []span, grain func(span) float64) []span {
	for _, s := range spans {
		if n := len(merged); n > 0 && s.stop-merged[n-1].start <= grain(s) {
			merged[n-1].absorb(s)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (l *lane) dropBefore(time float64) {
	for len(l.spans) > 0 && l.spans[0].stop < time {
		l.spans = l.spans[1:]
	}
}

func (l *lane) within(from, to float64) []span {
	spans := l.spans
	for len(spans) > 0 && spans[0].stop < from {
		spans = spans[1:]
	}
	for len(spans) > 0 && spans[len(spans)-1].start > to {
		spans = spans[:len(spans)-1]
	}
	return spans
}
