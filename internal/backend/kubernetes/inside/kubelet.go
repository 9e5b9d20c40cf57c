package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// staleBeat is how long the head's loop may stand still before the liveness probe fails.
const staleBeat = 2 * time.Minute

var beatFile = filepath.Join(kube.LinkDir, "beat")

func beat() error { return os.WriteFile(beatFile, nil, 0o600) }

// CheckAlive is the liveness probe. A port would not do: the kernel accepts connections for a process that hangs.
func CheckAlive() error { return checkBeat(beatFile) }

func checkBeat(path string) error {
	info, err := os.Stat(path)
	if err == nil && time.Since(info.ModTime()) > staleBeat {
		return fmt.Errorf("the head's loop has stood still since %s", info.ModTime().Format(time.RFC3339))
	}
	return err
}

// RecordFailure leaves the cause of a failed start in the pod's status, where sites read it.
func RecordFailure(cause error) error {
	problem, ok := errors.AsType[spec.Problem](cause)
	if right := kube.MissingRight(cause); right != nil {
		problem = *right
	} else if !ok {
		problem = spec.Problem{Code: spec.HeadDead, Message: cause.Error()}
	}
	// The kubelet keeps 4096 bytes, and escapes make JSON longer.
	const keptBytes = 2000
	problem.LogTail = problem.LogTail[max(0, len(problem.LogTail)-keptBytes):]
	data, err := json.Marshal(problem)
	if err != nil {
		return err
	}
	return os.WriteFile(corev1.TerminationMessagePathDefault, data, 0o600)
}
