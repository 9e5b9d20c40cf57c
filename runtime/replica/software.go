package replica

import (
	"strconv"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// threadVariables size the thread pools of numeric libraries, each of which
// would otherwise start a thread for every core of the machine.
var threadVariables = []string{
	"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS",
	"VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS",
}

// nannyEnvironKeys are the Dask settings through which a nanny sets variables.
var nannyEnvironKeys = []string{"distributed.nanny.pre-spawn-environ.", "distributed.nanny.environ."}

// workerSoftware is what one of a replica's workers runs in.
func workerSoftware(launch backend.Launch, cluster spec.Software, index int) spec.Software {
	software := launch.Pool.Over(cluster)
	env := map[string]string{
		// Shuffles need equal hashes on all workers, and this is the seed of Dask's nanny.
		"PYTHONHASHSEED":         "6640",
		"MALLOC_TRIM_THRESHOLD_": "65536",
	}
	for _, name := range threadVariables {
		env[name] = strconv.Itoa(launch.Pool.LibraryThreads())
	}
	for _, prefix := range nannyEnvironKeys {
		for key, value := range software.Config {
			if name, found := strings.CutPrefix(key, prefix); found {
				env[name] = value
			}
		}
	}
	software = software.Over(spec.Software{Env: env})
	if each := len(launch.GPUs) / launch.Pool.Processes; each > 0 {
		software.Env[backend.VisibleDevices] = strings.Join(launch.GPUs[index*each:(index+1)*each], ",")
	}
	return software
}
