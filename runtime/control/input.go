package control

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Input is the whole world at one instant.
type Input struct {
	Now time.Time
	// Pools are in a stable order, which breaks ties between them.
	Pools []Pool
	// Replicas is all that the backend lists. One that was started and is
	// missing here counts as gone.
	Replicas []Replica
	Load     Load
}

// Pool is what the stored specs ask of one pool.
type Pool struct {
	Name string
	// Revision tells current replicas from those that a roll must replace.
	Revision string
	// Attempt changes with each apply, and ends any backoff.
	Attempt string
	// Replicas is the fixed size. With neither it nor an Autoscaler the pool
	// keeps the size that it has.
	Replicas   *int
	Autoscaler *Autoscaler
	Deleting   bool
	// Unreadable pools are left exactly as they are, and need only a Name.
	Unreadable bool

	Processes int
	Threads   int
	// Memory is that of a whole replica; Resources are those of each worker.
	Memory       int64
	Resources    map[string]float64
	Exclusive    bool
	DrainTimeout time.Duration
	StartTimeout time.Duration
	// Walltime is what its jobs ask for, or zero for none.
	Walltime time.Duration
}

// Autoscaler bounds a pool's size and sets how it follows demand.
type Autoscaler struct {
	Min, Max int
	// IdleTimeout is how long a pool keeps replicas that it no longer needs.
	IdleTimeout time.Duration
	// TargetDuration is how soon the work at hand should be done.
	TargetDuration time.Duration
}

// Replica joins the backend's word on a replica with its own last report.
type Replica struct {
	Name      string
	Pool      string
	Revision  string
	Processes int
	Phase     spec.Phase
	// Reason says why it is queued or slow to start, or how it ended.
	Reason  string
	LogTail string

	// InTouch is whether it has reported to this head.
	InTouch bool
	// Evicted means that it was told to end, as by SIGTERM.
	Evicted bool
	// Grace, if known, is how long the backend lets it live once it is evicted.
	Grace time.Duration
	// Deadline, if set, is when the backend kills it, as at a job's walltime.
	Deadline time.Time
	// Failure is why it could not start, why it is held in the queue, or why its workers keep dying.
	Failure *spec.Problem
	// Killed is why the backend itself ended it.
	Killed *spec.Problem
	// Deaths are the workers that died since the last step.
	Deaths []spec.Problem
}

// Load is what the engine observes.
type Load struct {
	Workers []Worker `json:"workers"`
	Demand  []Demand `json:"demand"`
	// Running counts tasks given to workers, Waiting those ready but not given.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	// Losses are those of forced stops since the last step.
	Losses []Loss `json:"losses"`
}

// Worker is one registered worker.
type Worker struct {
	spec.WorkerStatus
	// Busy means that it has tasks, actors or a part in a shuffle.
	Busy bool `json:"busy"`
	// Active means that it had a task at any time since the last step.
	Active bool `json:"active"`
	// Keys and Bytes are the results that it holds, spilled ones too.
	Keys  int   `json:"keys"`
	Bytes int64 `json:"bytes"`
	// Stuck means paused, with no task running and nothing left to spill.
	Stuck bool `json:"stuck"`
	// Irreplaceable means stuck with the only copy of data that cannot be recomputed.
	Irreplaceable bool `json:"irreplaceable"`
}

// Demand is the ready and running tasks that ask for the same resources.
type Demand struct {
	Resources map[string]float64 `json:"resources"`
	// Loose tasks run anywhere when no worker has their resources.
	Loose bool `json:"loose"`
	// Pinned tasks name only workers or hosts that are not there.
	Pinned  bool    `json:"pinned"`
	Tasks   int     `json:"tasks"`
	Seconds float64 `json:"seconds"`
}

// Loss is what went with workers that had to stop before they had drained.
type Loss struct {
	Pool    string `json:"pool"`
	Replica string `json:"replica"`
	Tasks   int    `json:"tasks"`
	Keys    int    `json:"keys"`
	// Irreplaceable counts the keys, scattered data and actors, that cannot be recomputed.
	Irreplaceable int   `json:"irreplaceable"`
	Bytes         int64 `json:"bytes"`
}
