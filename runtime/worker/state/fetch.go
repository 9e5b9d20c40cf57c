package state

import (
	"container/heap"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// These are the seconds for which a busy peer is left alone, and between questions about results that none has.
	busyPause, searchInterval = 0.15, 0.25
	// Fetches that add up to less than smallFetches do not count against MostFetches.
	smallFetches = 10e6
)

// Transfer is a fetch that a run waited for.
type Transfer struct {
	Source      string
	Start, Stop float64
}

// remote is what concerns a task whose result is elsewhere.
type remote struct {
	holders []*peer
	// urgency is the best priority of the runs that have needed it.
	urgency Priority
	// source is the peer from which it is on its way, and abandoned whether it has been unwanted since.
	source    *peer
	abandoned bool
	// suspect is set once a fetch that it was part of could not be read.
	suspect bool
}

// peer is another worker. At most one fetch from it is under way.
type peer struct {
	address string
	// distance is less for those on this machine. Otherwise it differs from worker to worker, so that they spread their fetches.
	distance uint64
	// wishes may be out of date, and are checked as they come up.
	wishes    wishHeap
	flight    []*Task
	bytes     int64
	busyUntil float64
	// listed is whether it is among those offering, and gone whether it has left the cluster.
	listed, gone bool
}

type transfers struct {
	peers map[string]*peer
	// offering are the peers that have wishes.
	offering      []*peer
	fetches       int
	fetchingBytes int64
	// missing are the tasks that no known peer has, which the scheduler is asked about at searchAt.
	missing  map[*Task]struct{}
	searchAt float64
}

func (s *State) peer(address []byte) *peer {
	p := s.peers[string(address)]
	if p == nil {
		p = &peer{address: string(address)}
		digest := sha256.Sum256([]byte(s.settings.Address + p.address))
		if p.distance = uint64(binary.BigEndian.Uint32(digest[:])); hostOf(p.address) != hostOf(s.settings.Address) {
			p.distance += 1 << 32
		}
		s.peers[p.address] = p
	}
	return p
}

func hostOf(address string) string { return address[:max(0, strings.LastIndexByte(address, ':'))] }

// Refresh takes the scheduler's answer to AskForHolders.
func (s *State) Refresh(key []byte, holders wire.Value) {
	if t := s.tasks[Key(key)]; t != nil && !t.held {
		s.learnHolders(t, holders, t.urgency)
	}
}

func (s *State) learnHolders(t *Task, addresses wire.Value, priority Priority) {
	var holders []*peer
	for address := range addresses.Items() {
		if string(address.Bytes()) != s.settings.Address {
			p := s.peer(address.Bytes())
			holders, p.gone = append(holders, p), false
		}
	}
	sooner := t.status == Released || slices.Compare(priority[:], t.urgency[:]) < 0
	if sooner {
		t.urgency = priority
	}
	if sooner || !slices.Equal(holders, t.holders) {
		t.holders = holders
		s.settle(t)
	}
}

// seek puts a task in line with each of its holders. The first that is free gets it.
func (s *State) seek(t *Task) {
	if t.holders = slices.DeleteFunc(t.holders, func(p *peer) bool { return p.gone }); len(t.holders) == 0 {
		if len(s.missing) == 0 {
			s.searchAt = s.Now + searchInterval
		}
		s.move(t, Missing)
		s.missing[t] = struct{}{}
		return
	}
	s.move(t, Fetch)
	for _, p := range t.holders {
		heap.Push(&p.wishes, wish{t, t.urgency})
		if !p.listed {
			p.listed, s.offering = true, append(s.offering, p)
		}
	}
}

// first returns the most urgent task that it is still to be asked for, or nil.
func (p *peer) first() *Task {
	for ; len(p.wishes) > 0; heap.Pop(&p.wishes) {
		if t := p.wishes[0].task; t.status == Fetch && slices.Contains(t.holders, p) {
			return t
		}
	}
	return nil
}

func (s *State) fetch() {
	for s.fetches < s.settings.MostFetches || s.fetchingBytes < smallFetches {
		p := s.choosePeer()
		if p == nil {
			return
		}
		for t := p.first(); t != nil && s.hasRoom(p, t); t = p.first() {
			t.source, p.flight, p.bytes = p, append(p.flight, t), p.bytes+t.Bytes
			s.move(t, Flight)
		}
		if len(p.flight) == 0 {
			return
		}
		s.fetches++
		s.fetchingBytes += p.bytes
		s.out.Fetch(p.address, p.flight)
	}
}

// choosePeer picks the free one with the most urgent result, and of equals the nearest.
func (s *State) choosePeer() (best *peer) {
	s.offering = slices.DeleteFunc(s.offering, func(p *peer) bool {
		p.listed = p.first() != nil
		return !p.listed
	})
	for _, p := range s.offering {
		if len(p.flight) > 0 || p.busyUntil > s.Now {
			continue
		}
		if best == nil {
			best = p
		} else if order := slices.Compare(p.wishes[0].urgency[:], best.wishes[0].urgency[:]); order < 0 || order == 0 && p.distance < best.distance {
			best = p
		}
	}
	return best
}

// hasRoom lets any one result through while no other is on its way.
func (s *State) hasRoom(p *peer, t *Task) bool {
	fitsAll := float64(s.fetchingBytes+p.bytes+t.Bytes) <= s.settings.FetchingBytes
	if len(p.flight) == 0 {
		return s.fetches == 0 || fitsAll
	}
	return fitsAll && float64(p.bytes+t.Bytes) <= s.settings.FetchBytes && !t.suspect && !p.flight[0].suspect
}

func (s *State) retryDue() float64 {
	due := never
	for _, p := range s.offering {
		if p.busyUntil > s.Now {
			due = min(due, p.busyUntil)
		}
	}
	return due
}

func (s *State) searchDue() float64 {
	if len(s.missing) == 0 {
		return never
	}
	return s.searchAt
}

func (s *State) findMissing() {
	if s.Now < s.searchDue() {
		return
	}
	keys := make([]Key, 0, len(s.missing))
	for t := range s.missing {
		keys = append(keys, t.Key)
	}
	slices.Sort(keys)
	s.searchAt = s.Now + searchInterval
	s.out.AskForHolders(keys)
}

type wish struct {
	task    *Task
	urgency Priority
}

// wishHeap has the most urgent first.
type wishHeap []wish

func (h *wishHeap) Len() int { return len(*h) }
func (h *wishHeap) Less(i, j int) bool {
	return slices.Compare((*h)[i].urgency[:], (*h)[j].urgency[:]) < 0
}
func (h *wishHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *wishHeap) Push(w any)    { *h = append(*h, w.(wish)) }

func (h *wishHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = wish{}, (*h)[:last]
	return nil
}
