//go:build unix

package python

import (
	"fmt"
	"math"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// What Python, C libraries and Go print when they are refused a thread or process, or memory.
var (
	noThread = regexp.MustCompile(`(?i)can't start new thread|pthread_create.* failed|thread creation failed|` +
		`(fork|BlockingIOError|system_error|what\(\)).*resource temporarily unavailable`)
	noMemory = regexp.MustCompile(`(?i)MemoryError|cannot allocate memory|failed to map segment|cannot map zero-fill|` +
		`bad_alloc|memory allocation.* failed`)
)

// limits are those that workers inherit from daskd. Zero stands for none.
type limits struct {
	userProcesses, cgroupProcesses, addressSpace int64
}

func readLimits() limits {
	return limits{softLimit(unix.RLIMIT_NPROC), cgroupProcessLimit(), softLimit(unix.RLIMIT_AS)}
}

// blame adds to a problem the limit that a worker's last output points to, if any.
func (l limits) blame(problem spec.Problem, output string) spec.Problem {
	const raiseAddressSpace = "Raise the limit on address space (ulimit -v; h_vmem, vmem or pvmem in a batch job), which counts far more than the memory in use"
	addressSpace := fmt.Sprintf("each process may have %s of address space (RLIMIT_AS)", spec.FormatBytes(l.addressSpace))
	switch {
	case l.addressSpace > 0 && noMemory.MatchString(output):
		problem.Code = spec.OutOfMemory
		problem.Message += "; it was refused memory, and " + addressSpace
		problem.Mend = raiseAddressSpace + ", or lower threads."
	case noThread.MatchString(output):
		var inForce []string
		if l.userProcesses > 0 {
			inForce = append(inForce, fmt.Sprintf("the user may have %d processes and threads on the machine (RLIMIT_NPROC)", l.userProcesses))
		}
		if l.cgroupProcesses > 0 {
			inForce = append(inForce, fmt.Sprintf("its cgroup may have %d processes and threads (pids.max)", l.cgroupProcesses))
		}
		problem.Mend = "Lower processes or threads, or have the process limit raised (ulimit -u, or the cgroup's pids.max)."
		// A thread whose stack cannot be mapped fails in the same words.
		if l.addressSpace > 0 {
			inForce = append(inForce, addressSpace)
			problem.Mend += " If the workers are far from that limit, the threads' stacks did not fit. " + raiseAddressSpace + "."
		}
		problem.Code = spec.WorkerDied
		problem.Message += "; it could not start a thread or process"
		if len(inForce) > 0 {
			problem.Message += ": " + strings.Join(inForce, ", and ")
		}
	}
	return problem
}

func softLimit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil || limit.Cur >= math.MaxInt64 {
		return 0
	}
	return int64(limit.Cur)
}

// pidsCgroup matches the line of either version of cgroups.
var pidsCgroup = regexp.MustCompile(`(?m)^\d+:(pids|):(/.*)$`)

// cgroupProcessLimit is the lowest pids.max of this process's cgroup and those above it.
func cgroupProcessLimit() (lowest int64) {
	own, _ := os.ReadFile("/proc/self/cgroup") // only Linux has it
	for _, m := range pidsCgroup.FindAllStringSubmatch(string(own), -1) {
		root := path.Join("/sys/fs/cgroup", m[1])
		for dir := path.Join(root, m[2]); strings.HasPrefix(dir, root); dir = path.Dir(dir) {
			text, _ := os.ReadFile(path.Join(dir, "pids.max")) // absent, or "max", without a limit
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && (lowest == 0 || limit < lowest) {
				lowest = limit
			}
		}
	}
	return lowest
}
