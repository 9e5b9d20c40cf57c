//go:build linux

package acceptance

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

const memorySampleInterval = 10 * time.Millisecond

func processOf(pid int) labProcess {
	p := must(process.NewProcess(int32(pid)))
	return labProcess{p, must(p.CmdlineSlice())}
}

func childrenOf(pid int) (children processList) {
	for _, child := range must(processOf(pid).Children()) {
		children = append(children, processOf(int(child.Pid)))
	}
	return children
}

func (list processList) signalAll(signal syscall.Signal) {
	for _, p := range list {
		_ = p.SendSignal(signal) // it may have ended
	}
}

// role is daskd's subcommand, or the one that follows a Python script.
func (p labProcess) role() string {
	switch {
	case isSupervisor(p.args):
		return "supervisor"
	case p.args[1] == "testdata/client.py":
		return "client"
	case strings.Contains(p.args[1], "/"):
		return p.args[2]
	}
	return p.args[1]
}

// beside puts each process's role before its value.
func (list processList) beside(format string, values []float64) string {
	var parts []string
	for i, p := range list {
		parts = append(parts, p.role()+" "+fmt.Sprintf(format, values[i]))
	}
	return strings.Join(parts, ", ")
}

// pss is each process's proportional set size in MiB, which counts a shared page once in all.
func (list processList) pss() []float64 {
	sizes := make([]float64, len(list))
	for i, p := range list {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.Pid)) // it may have ended
		if match := pssLine.FindSubmatch(rollup); match != nil {
			sizes[i] = must(strconv.ParseFloat(string(match[1]), 64)) / 1024
		}
	}
	return sizes
}

// peakMemory returns the sample with the largest sum that it takes during action.
func peakMemory(ctx context.Context, list processList, action func()) []float64 {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan []float64, 1)
	go func() {
		var peak []float64
		for ; ctx.Err() == nil; time.Sleep(memorySampleInterval) {
			if sample := list.pss(); sum(sample) > sum(peak) {
				peak = sample
			}
		}
		result <- peak
	}()
	action()
	stop()
	return <-result
}
