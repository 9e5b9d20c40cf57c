//go:build unix

package head_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler"
)

// With folderVariable set, the test binary is a head. With profilesVariable it writes a CPU profile of each phase to that folder.
const folderVariable, profilesVariable = "LAB_HEAD_FOLDER", "LAB_HEAD_PROFILES"

func TestMain(m *testing.M) {
	if dir := os.Getenv(folderVariable); dir != "" {
		beHead(dir)
		return
	}
	m.Run()
}

// entrance is how to reach a head, and its answer to the cluster's spec.
type entrance struct {
	Control string
	Client  backend.Access
	Viewer  pki.Bundle
}

// phase is a stretch of the head's life that is measured. The question after it ends it.
type phase struct {
	Name string
	// Apply is stored as it begins.
	Apply []spec.Pool
}

// usage is that of one phase.
type usage struct {
	// Seconds are of CPU.
	Seconds, WallSeconds, AllocatedBytes float64
	// These are at its end. Live bytes are the heap that is in use, and stacks.
	LiveBytes, Goroutines float64
}

// beHead has the backend's two pipes as its first files after the standard ones.
func beHead(dir string) {
	questions, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var cluster spec.Cluster
	rig.Must(0, questions.Decode(&cluster))
	store, seat := newStore(), make(seat)
	store.apply(spec.ID{Kind: spec.KindCluster}, &cluster)
	// The lines are still made, as they would be for a file.
	logger := hclog.New(&hclog.LoggerOptions{Output: io.Discard})
	ctx := context.Background()
	go func() {
		panic(head.Run(ctx, head.Config{
			Store: store, Seat: seat, Launcher: newLauncher(os.NewFile(3, "launches"), os.NewFile(4, "news")),
			StartScheduler: scheduler.Starter(dir, logger), Logger: logger,
		}))
	}()
	control := <-seat
	rig.Must(0, answers.Encode(entrance{
		control, *rig.Must(backend.LoadSecret[backend.Access](ctx, store, backend.AccessSecret)),
		*rig.Must(backend.LoadSecret[pki.Bundle](ctx, store, backend.ViewerSecret)),
	}))

	for p := (phase{}); questions.Decode(&p) == nil; p = (phase{}) {
		used := measure(cluster.Name+"-"+p.Name, func() {
			for _, pool := range p.Apply {
				store.apply(spec.ID{Kind: spec.KindPool, Pool: pool.Name}, &pool)
			}
			rig.Must(0, answers.Encode(nil))
			_ = questions.Decode(new(any))
		})
		rig.Must(0, answers.Encode(used))
	}
}

func measure(name string, work func()) usage {
	if dir := os.Getenv(profilesVariable); dir != "" {
		rig.Must(0, pprof.StartCPUProfile(rig.Must(os.Create(filepath.Join(dir, name+".pprof")))))
		defer pprof.StopCPUProfile()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began, beganAt := rig.CPUSeconds(syscall.RUSAGE_SELF), time.Now()
	work()
	seconds, wall := rig.CPUSeconds(syscall.RUSAGE_SELF)-began, time.Since(beganAt).Seconds()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return usage{seconds, wall, float64(after.TotalAlloc - before.TotalAlloc), float64(after.HeapAlloc + after.StackInuse), float64(runtime.NumGoroutine())}
}
