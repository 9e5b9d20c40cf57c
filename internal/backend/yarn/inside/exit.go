package inside

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The exit statuses with which YARN ends a container.
const (
	exitAborted        = -100
	exitDisksFailed    = -101
	exitPreempted      = -102
	exitVirtualMemory  = -103
	exitPhysicalMemory = -104
	exitStopped        = -105
	exitNodeFull       = -108
	exitLogTooLong     = -109
	exitNeverRan       = -1000
)

var currentUsage = regexp.MustCompile(`Current usage: .*? virtual memory used`)

// bury ends a replica, and says in plain words how its container did.
func (r *replica) bury(ended rpc.Ended, logTail string) {
	// YARN's own copy of the log comes after this.
	words, _, _ := strings.Cut(hadoop.Tidy(ended.Diagnostics), "Last 4096 bytes")
	words = strings.Join(strings.Fields(words), " ")
	var code spec.Code
	var how, mend string
	switch status := ended.ExitStatus; {
	case status == 0:
		how = "it exited with code 0"
	case status == exitPreempted:
		code, how = spec.ReplicaPreempted, "YARN preempted it, to give its room to a queue or an application with a better claim"
	case status == exitNodeFull:
		code, how = spec.ReplicaPreempted, "its node preempted it, to make room for a guaranteed container"
	case status == exitPhysicalMemory:
		code, how = spec.OutOfMemory, "YARN killed it for using more memory than its container has. "+currentUsage.FindString(words)
	case status == exitVirtualMemory:
		code, how = spec.OutOfMemory, "YARN killed it for its virtual memory, which is mostly not in use. "+currentUsage.FindString(words)
		mend = "Raise memory, or have yarn.nodemanager.vmem-check-enabled turned off on the nodes."
	case status == exitStopped:
		how = "the head had YARN stop it"
	case status == exitAborted:
		how = "YARN took its container back: " + words
	case status == exitDisksFailed:
		how = "the disks of its node are full or broken: " + words
	case status == exitLogTooLong:
		how = "YARN killed it for the size of its log: " + words
	case status == exitNeverRan:
		how = "YARN could not set its container up: " + words
	case status > 128 && status < 160:
		how = fmt.Sprintf("it was ended by signal %d (%s)", status-128, syscall.Signal(status-128))
	case status > 0:
		how = fmt.Sprintf("it exited with code %d", status)
	default:
		how = fmt.Sprintf("YARN ended it with status %d: %s", status, words)
	}
	r.end(fmt.Sprintf("%s (%s on %s)", strings.TrimSpace(how), ended.ID, r.container.Node))
	r.LogTail = logTail
	if code != "" {
		r.Killed = &spec.Problem{Code: code, Mend: mend, Message: fmt.Sprintf("replica %s ended: %s", r.Name, r.Reason)}
	}
}
