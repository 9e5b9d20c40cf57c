package spec

// MinWorkerMemory leaves an idle worker, of about 65 MiB, room to run a task
// before it reaches its pause threshold.
const MinWorkerMemory = 128 << 20

const (
	maxCores     = 4096
	maxProcesses = 1024
)

// Shape is the size of one replica, and how it divides into workers.
type Shape struct {
	Cores     float64 `json:"cores"`
	Memory    Size    `json:"memory"`
	Processes int     `json:"processes"`
	Threads   int     `json:"threads"`
	GPUs      int     `json:"gpus,omitempty"`
}

// DefaultProcesses gives each GPU a worker. Without GPUs it splits cores as
// dask-jobqueue does: a process each up to 4, then as near square as divides.
func DefaultProcesses(cores float64, gpus int) int {
	if gpus > 0 {
		return gpus
	}
	whole := int(min(max(cores, 1), maxCores))
	if whole <= 4 {
		return whole
	}
	processes := 1
	for processes*processes < whole || whole%processes != 0 {
		processes++
	}
	return processes
}

// DefaultThreads shares the cores evenly between the workers.
func DefaultThreads(cores float64, processes int) int {
	return max(1, int(min(cores, maxCores))/max(1, processes))
}

// WorkerMemory is the memory limit of each worker.
func (s Shape) WorkerMemory() int64 { return s.Memory.Bytes() / int64(max(1, s.Processes)) }

// LibraryThreads is how many threads a numeric library may use inside one
// task without the replica running more threads than it has cores.
func (s Shape) LibraryThreads() int { return DefaultThreads(s.Cores, s.Processes*s.Threads) }

func (s Shape) validate(f *faults) {
	f.check("cores", checkRange(s.Cores, 0.001, maxCores))
	f.check("threads", checkRange(s.Threads, 1, maxCores))
	f.check("gpus", checkRange(s.GPUs, 0, maxProcesses))
	_, err := s.Memory.Parse()
	memoryOK := f.check("memory", err)
	if !f.check("processes", checkRange(s.Processes, 1, maxProcesses)) {
		return
	}
	if memoryOK && s.WorkerMemory() < MinWorkerMemory {
		f.conflict("memory", []string{"cores", "processes", "gpus"},
			"%q split between %s leaves each %s, and a worker needs %s to start; "+
				`raise memory to at least "%dMiB", or lower processes`,
			string(s.Memory), Count(s.Processes, "worker"), FormatBytes(s.WorkerMemory()),
			FormatBytes(MinWorkerMemory), s.Processes*MinWorkerMemory>>20)
	}
	if s.GPUs > 0 && s.GPUs%s.Processes != 0 {
		f.conflict("processes", []string{"gpus"},
			"%s cannot be divided between %s so that each has its own; set processes to %d or another divisor of gpus",
			Count(s.GPUs, "GPU"), Count(s.Processes, "worker"), s.GPUs)
	}
}
