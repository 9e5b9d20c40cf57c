package inside

import (
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// submitGap gathers the replicas of a pool that grows in quick steps into few arrays.
	submitGap = 500 * time.Millisecond
	// ceilingLife is when a site's quota is tried afresh: the user's other jobs count against it too.
	ceilingLife = 10 * time.Minute
	firstRest   = 2 * time.Second
	longestRest = 2 * time.Minute
	// maxArray is the largest array that Slurm takes by default.
	maxArray = 1000
)

// pace decides how many of a pool's jobs to submit. No system says how much of
// a quota is left, so each refusal halves the guess.
type pace struct {
	notBefore time.Time
	// ceiling is how many jobs the site is taken to let wait, until ceilingEnds.
	ceiling     int
	ceilingEnds time.Time
	rest        time.Duration
	// words are those of the site's last refusal.
	words string
}

// room is how many jobs may be submitted now. With none for other than a moment, it says why.
func (p *pace) room(now time.Time, waiting, maxQueued int) (n int, why string) {
	n = maxQueued - waiting
	why = fmt.Sprintf("it is not submitted yet, since the pool has %s waiting and max_queued is %d", spec.Count(waiting, "job"), maxQueued)
	if now.Before(p.ceilingEnds) && p.ceiling < maxQueued {
		n, why = p.ceiling-waiting, "it is not submitted yet, since the site takes no more jobs for now: "+p.words
	}
	switch resting := now.Before(p.notBefore); {
	case n <= 0 || resting && p.rest > 0:
		return 0, why
	case resting:
		return 0, ""
	}
	return min(n, maxArray), ""
}

func (p *pace) accepted(now time.Time) { p.notBefore, p.rest = now.Add(submitGap), 0 }

// full takes in that the site refused some jobs, beside those that were waiting.
func (p *pace) full(now time.Time, waiting, asked int, words string) {
	p.ceiling, p.ceilingEnds, p.words = max(1, waiting+asked/2), now.Add(ceilingLife), words
	if asked == 1 {
		p.rest = min(max(2*p.rest, firstRest), longestRest)
	}
	p.notBefore = now.Add(p.rest)
}
