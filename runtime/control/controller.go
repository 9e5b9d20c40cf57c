// Package control decides which replicas to start and which to drain. It does
// no I/O and reads no clock: the caller feeds it the state of the world and
// carries out the actions that come back, each with its reason.
package control

import (
	"fmt"
	"strconv"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Controller remembers what one step must know of those before it.
type Controller struct {
	namePrefix string
	named      int
	pools      map[string]*poolMemory
	replicas   map[string]*replicaMemory
	stuck      map[string]stuckWorker
	// problemSince keeps a problem's start while its wording changes.
	problemSince map[string]time.Time
}

type poolMemory struct {
	SavedPool
	// wantedAt holds when each recent size was last called for. The size that
	// is called for right now is wanted, and has no entry.
	wantedAt map[int]time.Time
	wanted   int
	// holdUntil delays scale-down after one that had to be undone.
	holdUntil time.Time
	// mayGiveWay lets a roll drain one old replica of a pool that is already
	// short. An apply grants that, and so does each successor that gets in.
	mayGiveWay bool
	// lastRead stands in for a spec that cannot be read.
	lastRead Pool
}

type replicaMemory struct {
	pool, revision string
	askedAt        time.Time
	// adopted replicas were started by an earlier head.
	adopted bool
	// round is the backoff round in which it was asked for.
	round        int
	readyAt      time.Time
	unreadySince time.Time
	evictedAt    time.Time
	runningSince time.Time
	deadline     time.Time
	// wasHeld makes its wait no measure of the queue.
	wasHeld bool
	// failedIn is the pool's attempt when its workers began to die in a loop.
	failedIn string
	// inUse is whether it had tasks or data at the last step.
	inUse   bool
	mourned bool
	exit    *exit

	state      spec.ReplicaState
	stateSince time.Time
}

// New resumes from what an earlier head saved. The prefix keeps the names of
// this controller's replicas apart from those of any other.
func New(saved Saved, namePrefix string) *Controller {
	c := &Controller{namePrefix: namePrefix, pools: map[string]*poolMemory{}, replicas: map[string]*replicaMemory{}}
	for name, pool := range saved {
		c.pools[name] = &poolMemory{SavedPool: pool}
	}
	return c
}

// Saved returns what the next head needs.
func (c *Controller) Saved() Saved {
	saved := Saved{}
	for name, pool := range c.pools {
		saved[name] = pool.SavedPool
	}
	return saved
}

// Step compares the world with the specs and says what to do.
func (c *Controller) Step(in Input) Output {
	s := c.survey(in)
	s.noteLosses()
	for _, p := range s.pools {
		s.reviewHealth(p)
	}
	s.recallExpired()

	// Pools of a set size go first: the autoscalers serve what they leave over.
	for _, p := range s.pools {
		if !p.elastic() {
			s.sizeByHand(p)
			s.reconcile(p)
		}
	}
	s.apportionDemand()
	for _, p := range s.elasticPools() {
		s.sizeByDemand(p)
		s.reconcile(p)
	}

	s.drainExpiring()
	s.advanceExits()
	s.recycleStuckWorkers()
	s.report()
	return s.out
}

// step is the working state of one call to Step.
type step struct {
	*Controller
	now   time.Time
	load  Load
	pools []*pool
	// refuge is the room on workers that stay, to which data can move.
	refuge struct {
		workers int
		memory  int64
		// expiring counts those of the workers that are near their walltime.
		expiring int
	}
	// heldBytes and allMemory are those of the whole cluster.
	heldBytes, allMemory int64
	// movingKeys are on draining replicas, and count on the refuge.
	movingKeys int
	// handStarted is whether any worker belongs to no replica.
	handStarted bool
	out         Output
}

type pool struct {
	Pool
	*poolMemory
	// orphan pools have replicas but no spec.
	orphan   bool
	replicas []*replica
	ended    []*replica
	// present counts the replicas that were staying as the step began.
	present int
	failing bool
	// share is the demand that falls to this pool, in replicas.
	share float64
	tasks int
}

type replica struct {
	// Replica and workers are the caller's, and are only read.
	*Replica
	*replicaMemory
	workers      []*Worker
	busy, active bool
	keys         int
	bytes        int64
	memory       int64
	// expiring replicas are near enough to their deadline to need a successor.
	expiring bool
}

func (p *pool) elastic() bool {
	return !p.Deleting && !p.Unreadable && (p.orphan || p.Replicas == nil && p.Autoscaler != nil)
}

func (r *replica) ready() bool { return r.Phase == spec.Running && len(r.workers) >= r.Processes }

// outdated replicas must be replaced: the pool changed, or the user applied
// again while their workers kept dying.
func (p *pool) outdated(r *replica) bool {
	return !p.orphan && !p.Unreadable && (r.Revision != p.Revision || r.failedIn != "" && r.failedIn != p.Attempt)
}

// superseded replicas serve only until a successor is ready.
func (p *pool) superseded(r *replica) bool { return r.expiring || p.outdated(r) }

// staying splits the replicas that are not on their way out: the old ones are superseded.
func (p *pool) staying() (current, old []*replica) {
	current = make([]*replica, 0, len(p.replicas))
	for _, r := range p.replicas {
		switch {
		case r.exit != nil:
		case p.superseded(r):
			old = append(old, r)
		default:
			current = append(current, r)
		}
	}
	return current, old
}

func count(replicas []*replica, match func(*replica) bool) (n int) {
	for _, r := range replicas {
		if match(r) {
			n++
		}
	}
	return n
}

// reached reports whether t has come, and otherwise asks to be woken then.
func (s *step) reached(t time.Time) bool {
	if !s.now.Before(t) {
		return true
	}
	if s.out.Wake.IsZero() || t.Before(s.out.Wake) {
		s.out.Wake = t
	}
	return false
}

func (s *step) decide(p *pool, replica, action, reason string, args ...any) {
	s.out.Decisions = append(s.out.Decisions, spec.Decision{
		Time: s.now, Pool: p.Name, Replica: replica, Action: action, Reason: fmt.Sprintf(reason, args...),
	})
}

func (s *step) start(p *pool, reason string) {
	s.named++
	name := p.Name + "-" + s.namePrefix + strconv.Itoa(s.named)
	memory := &replicaMemory{pool: p.Name, revision: p.Revision, askedAt: s.now, round: p.Backoff.Rounds}
	s.replicas[name] = memory
	p.replicas = append(p.replicas, &replica{
		Replica:       &Replica{Name: name, Pool: p.Name, Revision: p.Revision, Processes: p.Processes},
		replicaMemory: memory,
	})
	s.out.Start = append(s.out.Start, Start{Pool: p.Name, Replica: name})
	s.decide(p, name, "start", "%s", reason)
}

func (s *step) incident(p spec.Problem) {
	p.Since = s.now
	s.out.Incidents = append(s.out.Incidents, p.Rated(spec.Warning))
}
