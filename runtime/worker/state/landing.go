package state

import "slices"

// Each fetch ends in one of Fetched, Busy, Unreachable and Unreadable.

// Fetched takes in the results that the host has stored. The peer lacks the others.
func (s *State) Fetched(transfer Transfer, got map[Key]bool) {
	p := s.peer([]byte(transfer.Source))
	credited := false
	s.land(p, func(t *Task, wanted bool) {
		switch {
		case !got[t.Key]:
			t.loseHolder(p)
		case !wanted:
			s.discard(t)
		default:
			if i := slices.IndexFunc(t.waiters, (*Run).isWanted); i >= 0 && !credited {
				credited, t.waiters[i].Transfers = true, append(t.waiters[i].Transfers, transfer)
			}
			if t.wanted == nil && !t.held {
				s.out.Gained(t.Key)
			}
			s.keep(t, t.Bytes, true)
		}
	})
}

// Busy takes in that a peer is sending all that it will at once.
func (s *State) Busy(address []byte) {
	p := s.peer(address)
	p.busyUntil = s.Now + busyPause
	var stuck []Key
	s.land(p, func(t *Task, wanted bool) {
		if wanted && !slices.ContainsFunc(t.holders, func(holder *peer) bool { return holder.busyUntil <= s.Now }) {
			stuck = append(stuck, t.Key)
		}
	})
	// Those that it is busy with will soon have copies to give.
	if len(stuck) > 0 {
		s.out.AskForHolders(stuck)
	}
}

// Unreachable takes in that the connection to a peer failed. The scheduler may name it again.
func (s *State) Unreachable(address []byte) {
	p := s.peer(address)
	s.land(p, func(t *Task, _ bool) { t.loseHolder(p) })
	s.shun(p)
}

// Unreadable takes in that what a peer sent could not be unpickled or stored. Its results are then
// fetched once more, one by one, to find any at fault. It returns the runs that fail for want of that.
func (s *State) Unreadable(address []byte) (failed []*Run) {
	p := s.peer(address)
	alone := len(p.flight) == 1 && p.flight[0].suspect
	s.land(p, func(t *Task, wanted bool) {
		// The host may have stored some before it failed.
		if t.suspect = true; !t.held {
			s.out.Drop(t.Key)
		}
		for _, r := range t.waiters {
			if alone && wanted && r.isWanted() {
				failed = append(failed, r)
			}
		}
	})
	for _, r := range failed {
		s.withdraw(r)
		s.move(r.Task, Erred)
		s.settle(r.Task)
	}
	return failed
}

// RemovePeer takes in that a worker has left. The host cuts off a fetch from it.
func (s *State) RemovePeer(address []byte) {
	if p := s.peers[string(address)]; p != nil {
		p.gone = true
		s.shun(p)
		s.forgetIfGone(p)
	}
}

func (s *State) forgetIfGone(p *peer) {
	if p.gone && len(p.flight) == 0 {
		delete(s.peers, p.address)
	}
}

// land ends a fetch, and settles each of its tasks after a look at it.
func (s *State) land(p *peer, look func(t *Task, wanted bool)) {
	flight := p.flight
	if len(flight) > 0 {
		s.fetches--
	}
	s.fetchingBytes -= p.bytes
	p.flight, p.bytes = nil, 0
	s.forgetIfGone(p)
	for _, t := range flight {
		wanted := !t.abandoned
		t.source, t.abandoned = nil, false
		look(t, wanted)
		s.settle(t)
	}
}

// shun takes a peer from the holders of all that it was to be asked for.
func (s *State) shun(p *peer) {
	wishes := p.wishes
	p.wishes = nil
	for _, w := range wishes {
		if t := w.task; t.loseHolder(p) && t.status == Fetch && len(t.holders) == 0 {
			s.settle(t)
		}
	}
}

func (t *Task) loseHolder(p *peer) (had bool) {
	i := slices.Index(t.holders, p)
	if i >= 0 {
		t.holders = slices.Delete(t.holders, i, i+1)
	}
	return i >= 0
}
