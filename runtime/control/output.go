package control

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Output is what the caller must do after a step. Start, Cancel and Forget
// are done once. Drains and Orders are the whole wanted state each time, so a
// lost message costs nothing and leaving one out undoes it.
type Output struct {
	Start []Start
	// Cancel lists replicas for the backend to end.
	Cancel []string
	// Forget lists ended replicas whose remains the backend may drop.
	Forget []string
	Drains []Drain
	// Orders holds an entry for each replica that is on its way out.
	Orders map[string]Order

	// Decisions and Incidents are those of this step.
	Decisions []spec.Decision
	Incidents []spec.Problem
	Pools     []spec.PoolStatus
	Problems  []spec.Problem
	// Wake is when to step again if nothing else happens, or zero for never.
	Wake time.Time
}

// Start asks the backend for one replica.
type Start struct{ Pool, Replica string }

// Drain asks the engine to give workers no new tasks, let their running tasks
// finish, move their data, and then remove them all at once.
type Drain struct {
	Workers []string `json:"workers"`
	// Force gives up on running tasks, and on data that has nowhere to go.
	Force bool `json:"force"`
	// Optional drains never end while data is left that cannot be moved, such as
	// a result that does not pickle. Others give that up without waiting.
	Optional bool `json:"optional"`
}

// Order is what a replica is told.
type Order int

// The orders. A replica with none keeps its workers running.
const (
	// Hold stops a replica from restarting workers that end.
	Hold Order = iota + 1
	// Stop tells it to stop its workers and exit.
	Stop
)

// Saved is what must outlive a head: each pool's size, backoff and renewals.
type Saved map[string]SavedPool

// SavedPool is the part of Saved for one pool.
type SavedPool struct {
	Size    int     `json:"size"`
	Backoff Backoff `json:"backoff,omitzero"`
	// QueueWait is how long its recent replicas took from being asked for to being ready.
	QueueWait time.Duration `json:"queue_wait,omitempty"`
	// Expiring holds the replicas whose successors are due, each with the deadline that it had then.
	Expiring map[string]time.Time `json:"expiring,omitempty"`
}
