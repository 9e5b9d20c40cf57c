package state

import "strings"

const (
	// Beyond mostTallies prefixes, the tasks of new ones count as otherName.
	mostTallies = 500
	// notedFailures is for each tally, between two readings.
	notedFailures = 3
	mostText      = 16 << 10
)

// Tally counts the tasks of one prefix, for people to watch.
type Tally struct {
	// Tasks have each status now, and Entered have ever come to it.
	Tasks, Entered [statuses]int
	Seconds        float64
	Failures       []NotedFailure
}

// NotedFailure is a failure in words.
type NotedFailure struct{ Key, Worker, Exception, Traceback string }

func (s *State) tallyOf(prefix string) *Tally {
	if s.tallies[prefix] == nil && len(s.tallies) >= mostTallies {
		prefix = otherName
	}
	if s.tallies[prefix] == nil {
		s.tallies[prefix] = &Tally{}
	}
	return s.tallies[prefix]
}

func (s *State) count(t *Task, status Status, change int) {
	s.counts[status] += change
	t.group.tally.Tasks[status] += change
}

// NoteFailure keeps the start of an exception and the end of its traceback.
func (t *Task) NoteFailure(worker, exception, traceback string) {
	if tally := t.group.tally; len(tally.Failures) < notedFailures {
		exception, traceback = exception[:min(len(exception), mostText)], traceback[max(0, len(traceback)-mostText):]
		tally.Failures = append(tally.Failures, NotedFailure{t.Key.String(), worker, strings.Clone(exception), strings.Clone(traceback)})
	}
}

// ReadTallies gives each failure once. To make room, it may then drop the tallies that have no tasks.
func (s *State) ReadTallies(read func(prefix string, tally *Tally)) {
	crowded := len(s.tallies) > mostTallies/2
	for prefix, tally := range s.tallies {
		read(prefix, tally)
		if tally.Failures = nil; crowded && tally.Tasks == [statuses]int{} {
			delete(s.tallies, prefix)
		}
	}
}
