//go:build unix

package scheduler

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"runtime/pprof"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/runtime/dashboard"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// With folderVariable set, the test binary is a scheduler. With profileVariable it writes its CPU profile to that file.
const folderVariable, profileVariable = "LAB_SCHEDULER_FOLDER", "LAB_SCHEDULER_PROFILE"

func TestMain(m *testing.M) {
	if dir := os.Getenv(folderVariable); dir != "" {
		beScheduler(dir)
		return
	}
	m.Run()
}

// usage is seconds of CPU, user and system, of all threads.
type usage struct{ Go, Python float64 }

// startApart runs the scheduler in a process that does nothing else. Any question to that is for its usage.
func (c *cluster) startApart() *rig.Dialogue {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), folderVariable+"="+c.TempDir())
	d := rig.StartDialogue(c.TB, cmd)
	c.info = rig.Ask[engine.Info](d, c.config)
	return d
}

func beScheduler(dir string) {
	questions, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var config engine.SchedulerConfig
	must(0, questions.Decode(&config))
	config.Watch = dashboard.NewRecorder(time.Now).TakeActivity
	start := python.ChildScheduler(dir)
	if config.Engine == "go" {
		start = Starter(dir, hclog.Default())
		if path := os.Getenv(profileVariable); path != "" {
			must(0, pprof.StartCPUProfile(must(os.Create(path))))
			defer pprof.StopCPUProfile()
		}
	}
	s := must(start(context.Background(), config))
	defer s.Close()
	go discardLoads(s)
	must(0, answers.Encode(s.Info()))
	for questions.Decode(new(any)) == nil {
		must(0, answers.Encode(ownUsage()))
	}
}

func discardLoads(s engine.Scheduler) {
	for range s.Loads() {
		continue
	}
}

func ownUsage() usage {
	// Looking for children is not the scheduler's work.
	began := rig.CPUSeconds(syscall.RUSAGE_SELF)
	u := usage{Go: began - spentLooking, Python: rig.CPUSeconds(syscall.RUSAGE_CHILDREN)}
	for _, child := range must(must(process.NewProcess(int32(os.Getpid()))).Children()) {
		times := must(child.Times())
		u.Python += times.User + times.System
	}
	spentLooking += rig.CPUSeconds(syscall.RUSAGE_SELF) - began
	return u
}

var spentLooking float64
