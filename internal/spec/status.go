package spec

import (
	"slices"
	"time"
)

// Status is what a head reports of its cluster.
type Status struct {
	// Sequence rises with each change, for as long as one head lives.
	Sequence uint64 `json:"sequence"`
	Cluster  string `json:"cluster"`
	Running  bool   `json:"running"`
	Address  string `json:"address"`
	// Revision is that of the cluster spec which the head started with.
	Revision string   `json:"revision"`
	Versions Versions `json:"versions"`
	Capacity
	RunningTasks int            `json:"running_tasks"`
	WaitingTasks int            `json:"waiting_tasks"`
	Pools        []PoolStatus   `json:"pools"`
	WorkerList   []WorkerStatus `json:"worker_list"`
	// Problems hold now. Incidents are the latest that came and went.
	Problems  []Problem  `json:"problems"`
	Incidents []Problem  `json:"incidents"`
	Decisions []Decision `json:"decisions"`
}

// Capacity counts what is registered at the scheduler.
type Capacity struct {
	Workers     int   `json:"workers"`
	Threads     int   `json:"threads"`
	MemoryBytes int64 `json:"memory_bytes"`
}

// Add counts one more worker.
func (c *Capacity) Add(w WorkerStatus) {
	c.Workers++
	c.Threads += w.Threads
	c.MemoryBytes += w.MemoryLimit
}

// PoolStatus is the observed state of one pool.
type PoolStatus struct {
	Name string `json:"name"`
	// Sizing is "fixed", "autoscaled", "kept" or "deleting".
	Sizing string `json:"sizing"`
	Capacity
	Desired  int `json:"desired_replicas"`
	Pending  int `json:"pending_replicas"`
	Starting int `json:"starting_replicas"`
	Ready    int `json:"ready_replicas"`
	Draining int `json:"draining_replicas"`
	// Outdated counts the replicas, in any state, that a roll has yet to replace.
	Outdated int             `json:"outdated_replicas"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaState is where a replica stands in its life.
type ReplicaState string

// The states of a replica, in order.
const (
	Pending  ReplicaState = "pending"
	Starting ReplicaState = "starting"
	Ready    ReplicaState = "ready"
	Draining ReplicaState = "draining"
)

// ReplicaStatus is the observed state of one replica.
type ReplicaStatus struct {
	Name     string       `json:"name"`
	State    ReplicaState `json:"state"`
	Workers  int          `json:"workers"`
	Outdated bool         `json:"outdated"`
	// Expiring replicas are near their walltime, and have a successor on its way.
	Expiring bool `json:"expiring,omitempty"`
	// Reason says why it waits or leaves.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}

// WorkerStatus is one worker as the scheduler sees it.
type WorkerStatus struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	Host        string `json:"host"`
	Pool        string `json:"pool"`
	Replica     string `json:"replica"`
	Status      string `json:"status"`
	Threads     int    `json:"threads"`
	MemoryLimit int64  `json:"memory_limit_bytes"`
	MemoryUsed  int64  `json:"memory_used_bytes"`
}

// Decision is one thing that the control loop did, and why.
type Decision struct {
	Time    time.Time `json:"time"`
	Pool    string    `json:"pool"`
	Replica string    `json:"replica,omitempty"`
	Action  string    `json:"action"`
	Reason  string    `json:"reason"`
}

// Pool returns a pool's status, which is zero if the head does not know the pool.
func (s *Status) Pool(name string) PoolStatus {
	if i := slices.IndexFunc(s.Pools, func(p PoolStatus) bool { return p.Name == name }); i >= 0 {
		return s.Pools[i]
	}
	return PoolStatus{Name: name}
}

// OfPool keeps the problems that belong to one pool, or with "" to none.
func OfPool(problems []Problem, pool string) []Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Pool != pool })
}

// FirstFailure returns the first problem that fails an apply, or nil.
func FirstFailure(problems []Problem) *Problem {
	if i := slices.IndexFunc(problems, func(p Problem) bool { return p.Severity == Failure }); i >= 0 {
		return &problems[i]
	}
	return nil
}

// Phase is the backend's word on a replica.
type Phase int

// The phases of a replica.
const (
	Queued Phase = iota
	Running
	Ended
)
