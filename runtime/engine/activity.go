package engine

import "time"

// ActivityInterval is how often a scheduler reports an Activity, unless that would cost it too much.
const ActivityInterval = 500 * time.Millisecond

// Activity is what a scheduler's tasks and workers do. It is for people to watch, and decides nothing.
type Activity struct {
	Clients int              `json:"clients"`
	Kinds   []Kind           `json:"kinds"`
	Workers []WorkerActivity `json:"workers"`
}

// Kind is the tasks whose keys have one prefix, such as "getitem". A scheduler
// tells a few hundred apart, and forgets idle ones when it has many.
type Kind struct {
	Name string `json:"name"`
	// Tasks counts those in each of Dask's states now, and Entered all that ever came into each.
	Tasks   map[string]int `json:"tasks"`
	Entered map[string]int `json:"entered"`
	// Seconds is all the time that they have computed for.
	Seconds float64 `json:"seconds"`
	// Failures are the first few since the report before.
	Failures []Failure `json:"failures"`
}

// Failure is a task that failed by itself, and not for want of an input.
type Failure struct {
	Key       string `json:"key"`
	Worker    string `json:"worker"`
	Exception string `json:"exception"`
	Traceback string `json:"traceback"`
}

// WorkerActivity is one worker's part.
type WorkerActivity struct {
	Name    string `json:"name"`
	Threads int    `json:"threads"`
	Tasks   int    `json:"tasks"`
	// CPU is in percent of one core.
	CPU float64 `json:"cpu"`
	// Managed is the results in its memory, and Spilled those on its disk, in bytes.
	Managed int64 `json:"managed"`
	Spilled int64 `json:"spilled"`
	// Runs have ended since the report before.
	Runs []Run `json:"runs"`
}

// Run is a stretch of a worker's time, in seconds since 1970.
type Run struct {
	// Kind is that of a task, or with Moves one of Dask's actions: "transfer", "disk-read" or "disk-write".
	Kind   string  `json:"kind"`
	Moves  bool    `json:"moves,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Start  float64 `json:"start"`
	Stop   float64 `json:"stop"`
}
