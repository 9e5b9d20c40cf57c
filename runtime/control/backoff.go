package control

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Backoff slows a pool whose replicas fail to start. It counts rounds, not
// replicas: ten that were asked for together and all fail are one round.
type Backoff struct {
	Attempt string    `json:"attempt"`
	Rounds  int       `json:"rounds"`
	NextTry time.Time `json:"next_try,omitzero"`
	// Last is the latest failure.
	Last *spec.Problem `json:"last,omitempty"`
	// ShortLives counts rounds in a row of replicas that died just after they were ready.
	ShortLives    int       `json:"short_lives,omitempty"`
	LastShortLife time.Time `json:"last_short_life,omitzero"`
}

// retryDelays[n] follows round n+1; the last repeats.
var retryDelays = []time.Duration{0, time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute}

const (
	// failingRounds is when bad luck becomes a failing pool.
	failingRounds = 3
	// permanentRounds is where a failure that retries cannot mend starts.
	permanentRounds = 4
	// A replica that lives under shortLife, shortLivesAllowed times in a row,
	// has in effect failed to start.
	shortLife         = 5 * time.Second
	shortLivesAllowed = 4
)

// fail counts a failed start by a replica that was asked for in the given round.
func (b *Backoff) fail(now time.Time, round int, problem spec.Problem) {
	if b.Last == nil || !b.permanent() || spec.Advices[problem.Code].Permanent {
		b.Last = &problem
	}
	rounds := max(b.Rounds, min(round, b.Rounds)+1)
	if b.permanent() {
		rounds = max(rounds, permanentRounds)
	}
	b.advanceTo(now, rounds)
}

// lose counts the death of a replica that had been ready.
func (b *Backoff) lose(now time.Time, r *replica, problem spec.Problem) {
	if now.Sub(r.readyAt) >= shortLife {
		b.ShortLives = 0
		return
	}
	if !r.askedAt.Before(b.LastShortLife) {
		b.ShortLives++
		b.LastShortLife = now
	}
	if b.ShortLives > shortLivesAllowed {
		b.Last = &problem
		b.advanceTo(now, b.ShortLives-shortLivesAllowed+failingRounds-1)
	}
}

func (b *Backoff) advanceTo(now time.Time, rounds int) {
	if rounds > b.Rounds {
		b.Rounds = rounds
		b.NextTry = now.Add(retryDelays[min(rounds, len(retryDelays))-1])
	}
}

func (b *Backoff) succeed() { b.Rounds, b.NextTry, b.Last = 0, time.Time{}, nil }

func (b *Backoff) permanent() bool { return b.Last != nil && spec.Advices[b.Last.Code].Permanent }

// startsFail reports whether starts fail and no earlier one may yet prove otherwise.
func (p *pool) startsFail() bool {
	if p.Backoff.permanent() {
		return true
	}
	if p.Backoff.Rounds < failingRounds {
		return false
	}
	current, _ := p.staying()
	return count(current, func(r *replica) bool {
		return r.Phase == spec.Running && r.readyAt.IsZero() && r.round < p.Backoff.Rounds
	}) == 0
}

// startsAllowed lets a pool in backoff try one replica at a time.
func (s *step) startsAllowed(p *pool, current []*replica) int {
	if p.Backoff.Rounds == 0 {
		return spec.MaxReplicas
	}
	trying := count(current, func(r *replica) bool { return r.readyAt.IsZero() && r.round >= p.Backoff.Rounds })
	if trying > 0 || !s.reached(p.Backoff.NextTry) {
		return 0
	}
	return 1
}
