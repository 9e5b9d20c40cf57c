//go:build unix

package python

import (
	"regexp"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestADeathIsBlamedOnTheLimitThatItsOutputPointsTo(t *testing.T) {
	processes, addressSpace := limits{userProcesses: 50}, limits{userProcesses: 4096, addressSpace: 2 << 30}
	for _, c := range []struct {
		limits       limits
		output, want string
	}{
		{processes, "RuntimeError: can't start new thread", `^worker_died.* 50 processes.*RLIMIT_NPROC.*Lower processes`},
		{processes, "BlockingIOError: [Errno 11] Resource temporarily unavailable", `RLIMIT_NPROC`},
		{limits{cgroupProcesses: 64}, "OpenBLAS blas_thread_init: pthread_create failed for thread 3 of 28", ` 64 processes.*pids.max`},
		{addressSpace, "RuntimeError: can't start new thread", `^worker_died.*RLIMIT_NPROC.*RLIMIT_AS`},
		{addressSpace, "ImportError: libarrow.so: failed to map segment from shared object", `^out_of_memory.* 2 GiB .*RLIMIT_AS.*h_vmem`},
		{processes, "MemoryError", `^worker_died: it ended.\nRead the log tail`},
		{addressSpace, "ValueError: no", `^worker_died: it ended.\nRead the log tail`},
	} {
		got := c.limits.blame(spec.Problem{Code: spec.WorkerDied, Message: "it ended"}, c.output).Error()
		if !regexp.MustCompile("(?s)" + c.want).MatchString(got) {
			t.Errorf("%+v and %q give %q, want %q", c.limits, c.output, got, c.want)
		}
	}
}
