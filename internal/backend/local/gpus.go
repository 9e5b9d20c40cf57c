//go:build unix

package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// assignGPUs gives a replica devices that no other replica of the cluster has.
// If it cannot, the replica says why: it waits, or it has ended.
func (l *launcher) assignGPUs(ctx context.Context, r *replica) bool {
	wanted := r.launch.Pool.GPUs
	all, source := machineGPUs(ctx, r.launch)
	if len(all) < wanted {
		r.Phase, r.Reason = spec.Ended, "it was refused"
		r.Failure = &spec.Problem{
			Code:    spec.LaunchRefused,
			Message: fmt.Sprintf("gpus = %d, but this machine has %d (%s)", wanted, len(all), source),
			Mend:    "Lower gpus, or list the devices in " + backend.VisibleDevices + " in env.",
		}
		return false
	}
	free := slices.DeleteFunc(slices.Clone(all), func(gpu string) bool {
		return slices.ContainsFunc(l.replicas, func(other *replica) bool {
			return other.Phase == spec.Running && slices.Contains(other.launch.GPUs, gpu)
		})
	})
	if len(free) < wanted {
		r.Reason = fmt.Sprintf("it needs %s, and %d of this machine's %d are free", spec.Count(wanted, "GPU"), len(free), len(all))
		return false
	}
	r.launch.GPUs = free[:wanted]
	return true
}

func machineGPUs(ctx context.Context, launch backend.Launch) (gpus []string, source string) {
	listed, set := launch.Pool.Over(launch.Cluster.Software).Env[backend.VisibleDevices]
	if !set {
		listed, set = os.LookupEnv(backend.VisibleDevices)
	}
	if set {
		return backend.ParseDevices(listed), fmt.Sprintf("%s is %q", backend.VisibleDevices, listed)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=index", "--format=csv,noheader").Output()
	if err != nil {
		return nil, err.Error()
	}
	return strings.Fields(string(output)), "as nvidia-smi lists them"
}
