package python

import (
	"sync"

	"golang.org/x/sys/unix"
)

// adopters counts the callers, since the kernel has one switch for the whole process.
var adopters struct {
	sync.Mutex
	count int
}

// adoptOrphans makes orphaned descendants into children of daskd, so that it sees
// how they end. It is on only briefly: nobody would wait for what tasks leave behind.
func adoptOrphans() (stop func(), able bool) {
	adopters.Lock()
	defer adopters.Unlock()
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return nil, false
	}
	adopters.count++
	return func() {
		adopters.Lock()
		defer adopters.Unlock()
		if adopters.count--; adopters.count == 0 {
			_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) // it worked above
		}
	}, true
}
