package inside

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestAHeadWhoseLoopStandsStillIsNotAlive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "beat")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), checkBeat(path)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-staleBeat-time.Second)); err != nil || checkBeat(path) == nil {
		t.Errorf("a stale beat passed (%v)", err)
	}
}

// A node that GKE takes back sends SIGTERM and deletes nothing, so only the label tells how long there is.
func TestASpotReplicaHasTheGraceThatGKEGives(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n", NodeSelector: map[string]string{spotLabel: "true"}}}
	if r := describe(pod, nil, ""); r.Grace != 15*time.Second || r.Phase != spec.Running {
		t.Errorf("got %+v", r)
	}
}

func TestAPodThatIsHeldUpSaysByWhat(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	pod.Name = "dask-c-cpu-1"
	ownSecret := `MountVolume.SetUp failed for volume "launch" : secret "dask-c-cpu-1" not found`
	for _, tc := range []struct {
		event corev1.Event
		phase spec.Phase
	}{
		{corev1.Event{Reason: "FailedAttachVolume", Message: "Multi-Attach error for volume"}, spec.Running},
		{corev1.Event{Reason: "FailedMount", Message: ownSecret, Count: 1}, spec.Running},
		{corev1.Event{Reason: "FailedMount", Message: ownSecret, Count: 6}, spec.Ended},
		{corev1.Event{Reason: "FailedMount", Message: "references non-existent secret key: k"}, spec.Ended},
	} {
		if r := describe(pod, []corev1.Event{tc.event}, ""); r.Phase != tc.phase || !strings.Contains(r.Reason, tc.event.Message) {
			t.Errorf("%s gave %+v", tc.event.Message, r)
		}
	}
}

func TestTryingAHomeLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if !isWritable(dir) || isWritable("") || isWritable(filepath.Join(dir, "absent")) {
		t.Error("only the folder that is there should be writable")
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left %v, and %v", left, err)
	}
}
