package dashboard

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	keptSeconds = 3600
	// keptSpans is shared between the lanes, within these bounds for each.
	keptSpans           = 200_000
	leastRoom, mostRoom = 16, 8000
	// keptLeavers is how many workers that have gone keep their lanes.
	keptLeavers = 200
	// A burst of work ends with burstGap seconds of none. A view of it goes back no further than burstSeconds.
	burstGap, burstSeconds = 10, 600

	shownRows, shownSpans, shownColumns = 256, 20_000, 1500
)

// stream is the runs of the last hour, in memory that does not grow with their number.
type stream struct {
	tracks map[string]*track
	// The latest burst of work went from began to end.
	began, end float64
}

// track is one worker's part.
type track struct {
	threads []*lane
	moves   lane
	seenAt  float64
}

func (s *stream) take(workers []engine.WorkerActivity, now float64) {
	lanes := 1
	for _, w := range workers {
		lanes += w.Threads + 1
	}
	room := min(max(keptSpans/lanes, leastRoom), mostRoom)
	first, end := math.Inf(1), s.end
	for _, w := range workers {
		if s.tracks[w.Name] == nil {
			s.tracks[w.Name] = &track{}
		}
		t := s.tracks[w.Name]
		t.seenAt = now
		for _, run := range w.Runs {
			// A worker whose clock is wrong must not carry the view away.
			if length := run.Stop - run.Start; length >= 0 && math.Abs(run.Stop-now) < keptSeconds {
				t.laneFor(run, w.Threads).add(span{run.Start, run.Stop, length, 1, run.Failed, run.Kind, length}, room, now)
				first, end = min(first, run.Start), max(end, run.Stop)
			}
		}
	}
	if !math.IsInf(first, 1) && first > s.end+burstGap {
		s.began = first
	}
	s.began, s.end = min(s.began, first), end
	s.expire(now)
}

// laneFor goes by time and not by thread, since tasks that secede make new threads without end.
func (t *track) laneFor(run engine.Run, threads int) *lane {
	if run.Moves {
		return &t.moves
	}
	var snug, earliest *lane
	for _, l := range t.threads {
		if l.end <= run.Start && (snug == nil || l.end > snug.end) {
			snug = l
		}
		if earliest == nil || l.end < earliest.end {
			earliest = l
		}
	}
	if snug == nil && len(t.threads) < max(1, threads) {
		snug = &lane{}
		t.threads = append(t.threads, snug)
	}
	return cmp.Or(snug, earliest)
}

func (t *track) lanes() []*lane { return append(slices.Clip(t.threads), &t.moves) }

func (s *stream) expire(now float64) {
	var leavers []string
	for name, t := range s.tracks {
		for _, l := range t.lanes() {
			l.dropBefore(now - keptSeconds)
		}
		if t.seenAt != now {
			leavers = append(leavers, name)
		}
	}
	slices.SortFunc(leavers, func(a, b string) int { return cmp.Compare(s.tracks[b].seenAt, s.tracks[a].seenAt) })
	spans := 0
	for i, name := range leavers {
		for _, l := range s.tracks[name].lanes() {
			spans += len(l.spans)
		}
		if i >= keptLeavers || spans > keptSpans || s.tracks[name].seenAt < now-keptSeconds {
			delete(s.tracks, name)
		}
	}
}

// streamView has about as many spans as a screen can show, however many tasks they stand for.
type streamView struct {
	From  float64  `json:"from"`
	To    float64  `json:"to"`
	Kinds []string `json:"kinds"`
	Rows  []row    `json:"rows"`
	// Hidden counts the rows that there was no room for.
	Hidden int `json:"hidden"`
}

// row has a column for each field of its spans. Times are microseconds after From, and kinds are indices.
type row struct {
	Worker string  `json:"worker"`
	Moves  bool    `json:"moves"`
	Start  []int64 `json:"start"`
	Stop   []int64 `json:"stop"`
	Busy   []int64 `json:"busy"`
	Count  []int   `json:"count"`
	Kind   []int   `json:"kind"`
	// Failed has the indices of the spans that hold a failure.
	Failed []int `json:"failed"`

	spans []span
}

func (s *stream) latestBurst(now float64) (from, to float64) {
	if s.end == 0 {
		return now - 10, now
	}
	return min(max(s.began, s.end-burstSeconds), s.end-1e-3), s.end
}

func (s *stream) view(from, to float64) streamView {
	var rows []row
	for _, name := range slices.Sorted(maps.Keys(s.tracks)) {
		for _, l := range s.tracks[name].lanes() {
			if spans := l.within(from, to); len(spans) > 0 {
				rows = append(rows, row{Worker: name, Moves: l == &s.tracks[name].moves, spans: spans})
			}
		}
	}
	shown := min(len(rows), shownRows)
	view := streamView{From: from, To: to, Hidden: len(rows) - shown}
	grain := (to - from) / float64(min(shownColumns, shownSpans/max(1, shown)))
	indices := map[string]int{}
	micros := func(seconds float64) int64 { return int64(math.Round(seconds * 1e6)) }
	for i := range shown {
		r := rows[i*len(rows)/shown]
		for _, s := range coarsen(nil, r.spans, func(span) float64 { return grain }) {
			if _, known := indices[s.kind]; !known {
				indices[s.kind], view.Kinds = len(view.Kinds), append(view.Kinds, shortName(s.kind))
			}
			if s.failed {
				r.Failed = append(r.Failed, len(r.Start))
			}
			r.Start, r.Stop, r.Busy = append(r.Start, micros(s.start-from)), append(r.Stop, micros(s.stop-from)), append(r.Busy, micros(s.busy))
			r.Count, r.Kind = append(r.Count, s.count), append(r.Kind, indices[s.kind])
		}
		view.Rows = append(view.Rows, r)
	}
	return view
}
