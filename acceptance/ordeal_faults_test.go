//go:build linux

package acceptance

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// fault is one kind of harm. Its deal returns once it has been seen to hit, and has been let up.
type fault struct {
	name string
	deal func(*ordeal)
	// ends is the lasting process that it kills, if any.
	ends lasting
	// excuses matches each "program: error" that the guides allow.
	excuses string
	// program is one that must run for it to hit.
	program string
	// A slow one waits for a timeout, and is left to long runs.
	root, slow bool
}

type lasting int

const (
	theHead lasting = iota + 1
	theSideProcess
)

const (
	unreachable = `CommClosedError|OSError: Timed out (trying to connect|during handshake)`
	// A Client that loses its scheduler cancels its futures, and so those that it goes on to derive from them. Its calls fail.
	schedulerLost = `^\w+: (FutureCancelledError: .*(scheduler-connection-lost|lost dependencies)|` + unreachable + `)`
	// Scattered data goes with a worker that dies, be it there or on its way.
	scatteredDataLost = `^scatter: (FutureCancelledError|` + unreachable + `)`
	// The graph that the scheduler's Python had in hand fails, and those that build on it are cancelled.
	graphInHandLost = `^\w+: (RuntimeError: the scheduler's Python process was killed by signal 9|FutureCancelledError: .*lost dependencies)`
	// A shuffle has no place but the disk.
	shuffleOutOfRoom = `^rechunk: (P2POutOfDiskError|OSError: .*No space left on device)`
)

func allFaults() []fault {
	killPython := fault{name: "kill the scheduler's Python", deal: (*ordeal).killSchedulersPython,
		ends: theSideProcess, excuses: graphInHandLost}
	if engineName == spec.EnginePython {
		killPython.ends, killPython.excuses = theHead, schedulerLost
	}
	return []fault{
		{name: "kill a worker", deal: (*ordeal).killWorker, excuses: scatteredDataLost},
		{name: "kill a replica", deal: (*ordeal).killReplica, excuses: scatteredDataLost},
		{name: "kill the head", deal: (*ordeal).crashHead, ends: theHead, excuses: schedulerLost},
		{name: "kill the head and its supervisor", deal: (*ordeal).killHeadAndRepair, ends: theHead, excuses: schedulerLost},
		killPython,

		{name: "freeze a worker", deal: func(o *ordeal) { o.freeze(o.pickWorker().labProcess, o.aMoment) }},
		{name: "freeze a replica", deal: func(o *ordeal) { o.freeze(o.replicaOf(o.pickWorker()), o.aMoment) }},
		{name: "freeze the head", deal: func(o *ordeal) { o.freeze(o.head(), o.aMoment) }},
		{name: "freeze the scheduler's Python", deal: func(o *ordeal) { o.freeze(o.schedulersPython(), o.aMoment) }},
		{name: "freeze a worker for good", deal: (*ordeal).freezeWorkerForGood, excuses: scatteredDataLost, slow: true},
		{name: "freeze a replica until it is missed", deal: (*ordeal).freezeReplicaUntilMissed, excuses: scatteredDataLost, slow: true},
		{name: "freeze the head past worker-ttl", deal: (*ordeal).freezeHeadPastTTL, slow: true},

		{name: "cut a worker from the scheduler", deal: (*ordeal).cutWorkerFromScheduler, excuses: scatteredDataLost, root: true},
		{name: "cut workers from each other", deal: (*ordeal).cutWorkersApart, root: true, program: "spill"},
		{name: "cut the replicas from the head", deal: (*ordeal).cutReplicasFromHead, root: true},
		{name: "cut the clients from the scheduler", deal: (*ordeal).cutClients, root: true, excuses: schedulerLost},

		{name: "fill the spill disk", deal: (*ordeal).fillSpillDisk, root: true, program: "spill", excuses: shuffleOutOfRoom},

		{name: "interrupt an apply", deal: func(o *ordeal) { o.signalApply(syscall.SIGINT) }},
		{name: "kill an apply", deal: func(o *ordeal) { o.signalApply(syscall.SIGKILL) }},
		{name: "apply twice on one state", deal: (*ordeal).applyTwiceOnOneState},
		{name: "apply on two copies of the state", deal: (*ordeal).applyOnTwoStates},
	}
}

func (o *ordeal) kill(p labProcess) {
	check(p.Kill())
	o.awaitEnd(p)
}

func (o *ordeal) awaitEnd(p labProcess) {
	o.eventually(p.part()+" has ended", func() bool {
		args, _ := p.CmdlineSlice()
		return len(args) == 0
	})
}

func (o *ordeal) awaitMissed(w workerProcess) {
	o.eventually("the scheduler misses "+w.status.Name, func() bool { return !slices.Contains(o.workers(), w.status.Address) })
}

func (o *ordeal) killWorker() {
	w := o.pickWorker()
	o.kill(w.labProcess)
	o.awaitMissed(w)
}

func (o *ordeal) killReplica() {
	w := o.preyWorker()
	o.kill(o.replicaOf(w))
	o.awaitMissed(w)
}

func (o *ordeal) crashHead() {
	o.kill(o.head())
	o.awaitIncident("head_restarted")
}

func (o *ordeal) killHeadAndRepair() {
	o.local.KillHead(clusterName)
	o.awaitProblem(spec.HeadDead)
	o.terraform.apply()
}

// killSchedulersPython first stops it, so that it is likely to die with a graph in hand.
func (o *ordeal) killSchedulersPython() {
	head, victim := o.head(), o.schedulersPython()
	o.freeze(victim, func() {
		o.aMoment()
		o.kill(victim)
	})
	if engineName == spec.EnginePython {
		o.awaitEnd(head)
	}
}

// freeze stops a process while something else happens.
func (o *ordeal) freeze(p labProcess, meanwhile func()) {
	check(p.Suspend())
	defer func() { _ = p.Resume() }() // the cluster may have killed it
	o.eventually(p.part()+" has stopped", func() bool {
		status, _ := p.Status()
		return slices.Contains(status, process.Stop)
	})
	meanwhile()
}

func (o *ordeal) aMoment() { time.Sleep(200*time.Millisecond + o.upTo(time.Second)) }

func (o *ordeal) freezeWorkerForGood() {
	w := o.pickWorker()
	o.freeze(w.labProcess, func() { o.awaitEnd(w.labProcess) })
}

func (o *ordeal) freezeReplicaUntilMissed() {
	w := o.preyWorker()
	o.freeze(o.replicaOf(w), func() {
		// A stock worker speaks for itself.
		o.freeze(w.labProcess, func() { o.awaitMissed(w) })
	})
}

func (o *ordeal) freezeHeadPastTTL() {
	o.freeze(o.head(), func() { time.Sleep(o.workerTTL + o.upTo(o.workerTTL/3)) })
}

func (o *ordeal) mountSpillDisk() {
	if os.Geteuid() == 0 {
		check(syscall.Mount("tmpfs", o.spillDir, "tmpfs", 0, "size=256m"))
		o.t.Cleanup(func() { check(syscall.Unmount(o.spillDir, syscall.MNT_DETACH)) })
	}
}

// fillSpillDisk takes all the room, and what workers free too, until one of them has failed to spill.
func (o *ordeal) fillSpillDisk() {
	failed := filepath.Join(o.local.shared, "spill-failed")
	ballast := must(os.Create(filepath.Join(o.spillDir, "ballast")))
	fill := func() {
		var err error
		for block := make([]byte, 1<<20); err == nil; {
			_, err = ballast.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			o.t.Fatal(err)
		}
	}
	check(os.RemoveAll(failed))
	o.eventually("a worker has failed to spill", func() bool {
		fill()
		_, err := os.Stat(failed)
		return err == nil
	})
	o.aMoment()
	check(errors.Join(ballast.Close(), os.Remove(ballast.Name())))
}
