//go:build linux

package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// heldApply rolls the prey pool, and cannot finish before its release, since the new worker waits for that.
type heldApply struct {
	*ordeal
	cmd    *exec.Cmd
	output *bytes.Buffer
	hold   string
}

// startApply returns once the apply has stored its spec.
func (o *ordeal) startApply(terraform *cli) heldApply {
	o.generation++
	a := heldApply{ordeal: o, hold: filepath.Join(o.local.shared, fmt.Sprint("hold-", o.generation))}
	check(os.WriteFile(a.hold, nil, 0o600))
	terraform.write(o.blocks()...)
	a.cmd, a.output = terraform.start("apply -auto-approve")
	o.t.Cleanup(func() {
		if a.cmd.ProcessState == nil {
			a.signal(syscall.SIGKILL)
			_ = a.cmd.Wait()
			o.t.Logf("an apply was still running:\n%s", a.output)
		}
	})
	o.eventually("an apply has stored its spec", func() bool {
		return must(o.cluster.Specs(o.t.Context())).Pools["prey"].Spec.Env["LAB_GENERATION"] == strconv.Itoa(o.generation)
	})
	return a
}

func (a heldApply) release() { check(os.Remove(a.hold)) }

// signal reaches the provider too, as a terminal's does.
func (a heldApply) signal(signal syscall.Signal) { _ = syscall.Kill(-a.cmd.Process.Pid, signal) }

func (a heldApply) awaitOutput(pattern string) {
	a.t.Helper()
	defer time.AfterFunc(patience, func() { a.signal(syscall.SIGKILL) }).Stop()
	_ = a.cmd.Wait()
	matches(a.t, "the output of an apply", a.output.String()+a.cmd.ProcessState.String(), pattern)
}

func (o *ordeal) signalApply(signal syscall.Signal) {
	a := o.startApply(o.terraform)
	time.Sleep(o.upTo(300 * time.Millisecond))
	a.signal(signal)
	a.awaitOutput(map[syscall.Signal]string{
		syscall.SIGINT: "Interrupt received.*exit status [01]$", syscall.SIGKILL: "Modifying.*signal: killed$",
	}[signal])
	a.release()
}

const applied = "Apply complete.*exit status 0$"

func (o *ordeal) applyTwiceOnOneState() {
	first := o.startApply(o.terraform)
	matches(o.t, "the second apply", o.terraform.exits(1, "apply -auto-approve"), "Error acquiring the state lock")
	first.release()
	first.awaitOutput(applied)
}

// applyOnTwoStates leaves the copy's spec in place, which the original state must take for drift.
func (o *ordeal) applyOnTwoStates() {
	const state = "terraform.tfstate"
	other := o.cli(o.blocks()...)
	check(os.WriteFile(filepath.Join(other.dir, state), must(os.ReadFile(filepath.Join(o.terraform.dir, state))), 0o600))
	first := o.startApply(o.terraform)
	second := o.startApply(other)
	second.release()
	first.release()
	first.awaitOutput(applied)
	second.awaitOutput(applied)
}
