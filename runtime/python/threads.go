//go:build unix

package python

import (
	"runtime"
	"sync"
)

const (
	// One core serves a replica's Go workers. With more, each batch wakes a second thread, at more cost than its work.
	supervisorCores = 1
	// spareThreads covers that core, the poller, and calls that block on a disk or a log.
	spareThreads = 8
)

// reserveThreads has Go start the threads that supervising needs, and it keeps
// idle ones. Go crashes when it is refused one, so a replica whose workers had
// used up the process limit could otherwise not say so.
func reserveThreads() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), supervisorCores))
	var holding sync.WaitGroup
	holding.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			holding.Done()
			holding.Wait()
		}()
	}
	holding.Wait()
}
