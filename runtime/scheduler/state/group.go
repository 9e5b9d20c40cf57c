package state

import (
	"slices"
	"strings"
)

// prefix is a kind of task, such as "getitem". What is learnt of it outlasts its tasks.
type prefix struct {
	name string
	// duration is the recent average, or negative while it is not known.
	duration float64
	// longest is that of a run which has not ended.
	longest float64
	// costed is the estimate when the costs of running tasks were last brought up to date.
	costed float64
	groups int
}

// keptPrefixes is how many are remembered before those with no tasks are dropped.
const keptPrefixes = 10_000

// group is the tasks of one step of a computation.
type group struct {
	name   string
	prefix *prefix
	tally  *Tally
	size   int
	// inputs stop growing once they are too many for a group of roots.
	inputs []*group
	// given counts runs and finished results, and bytes is about the largest of the recent ones.
	given, finished int
	bytes           float64

	// weight is that of each of its tasks, as of a round of Dispatch.
	weight int32
	round  int
}

func (g *group) addInput(input *group, limit int) {
	if len(g.inputs) < limit && !slices.Contains(g.inputs, input) {
		g.inputs = append(g.inputs, input)
	}
}

func (s *State) groupOf(key Key, hint *group) *group {
	name, isTuple := firstText(key)
	if !isTuple {
		name = groupName(name)
	}
	if hint != nil && hint.name == name {
		return hint
	}
	g := s.groups[name]
	if g == nil {
		g = &group{name: strings.Clone(name), prefix: s.prefixOf(keySplit(name))}
		g.prefix.groups++
		g.tally = s.tallyOf(g.prefix.name)
		s.groups[g.name] = g
	}
	return g
}

func (s *State) prefixOf(name string) *prefix {
	p := s.prefixes[name]
	if p == nil {
		p = &prefix{name: strings.Clone(name), duration: -1}
		if guess, given := s.settings.Durations[name]; given {
			p.duration = guess
		}
		p.costed = s.estimate(p)
		s.prefixes[p.name] = p
	}
	return p
}

func (s *State) leaveGroup(g *group) {
	if g.size--; g.size > 0 {
		return
	}
	delete(s.groups, g.name)
	g.inputs = nil
	if g.prefix.groups--; g.prefix.groups == 0 && len(s.prefixes) > keptPrefixes {
		delete(s.prefixes, g.prefix.name)
	}
}

// leastSeconds is about what a worker spends on a task that does nothing.
const leastSeconds = 25e-6

// estimate is how long a task of a kind takes, in seconds.
func (s *State) estimate(p *prefix) float64 {
	switch {
	case p.duration >= 0:
		return max(p.duration, leastSeconds)
	case p.longest > 0:
		return max(2*p.longest, s.settings.UnknownDuration)
	}
	return s.settings.UnknownDuration
}

// learnDuration takes in a run that has ended.
func (s *State) learnDuration(p *prefix, seconds float64) {
	if p.duration >= 0 {
		seconds = (p.duration + seconds) / 2
	}
	p.duration, p.longest = max(seconds, 0), 0
	s.noteEstimate(p)
}

// learnRunning takes in a run that goes on.
func (s *State) learnRunning(p *prefix, seconds float64) {
	if p.longest = max(p.longest, seconds); seconds > 2*p.duration {
		p.duration = -1
	}
	s.noteEstimate(p)
}

// negligibleCost is a difference in seconds that changes no decision.
const negligibleCost = 1e-3

func (s *State) noteEstimate(p *prefix) {
	if now := s.estimate(p); now > 2*p.costed+negligibleCost || p.costed > 2*now+negligibleCost {
		p.costed, s.costsStale = now, true
	}
}
