//go:build unix

package acceptance

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
)

// testBackend is what the suite needs of a backend beyond the product's own
// interfaces: ways to break things, and to see what is really there.
type testBackend interface {
	// URL starts each id.
	URL() string
	// Preamble is the provider block, and the locals that defaults writes.
	Preamble() string
	// SharedDir is a folder that the test and the workers both see.
	SharedDir() string

	// CrashHead kills the head's process and leaves its supervisor. KillHead leaves it dead.
	CrashHead(cluster string)
	KillHead(cluster string)
	SignalReplica(cluster, replica string, signal syscall.Signal)
	// Outage makes the stored specs unreadable until the function it returns is called.
	Outage(cluster string) (end func())

	// Replicas names those that the backend really runs.
	Replicas(cluster string) []string
	// Listeners are the addresses of all of a cluster's listening sockets.
	Listeners(cluster string) []string
	CommandLines(cluster string) []string
	// Fingerprint changes with any write to the backend, logs aside.
	Fingerprint(cluster string) string
	// Leftovers lists all that exists of any cluster.
	Leftovers() []string
}

// labProcess is one of a cluster's, found by its command line, which is not how the product finds it.
type labProcess struct {
	*process.Process
	args []string
}

type processList []labProcess

func findProcesses(match func(arg string) bool) (found processList) {
	for _, p := range must(process.Processes()) {
		if args, _ := p.CmdlineSlice(); len(args) > 1 && slices.ContainsFunc(args, match) {
			found = append(found, labProcess{p, args})
		}
	}
	return found
}

func (list processList) signal(t testing.TB, signal syscall.Signal, match func(args []string) bool) {
	t.Helper()
	signalled := false
	for _, p := range list {
		if match(p.args) {
			signalled = p.SendSignal(signal) == nil || signalled
		}
	}
	if !signalled {
		t.Fatal("the cluster has no such process to signal")
	}
}

func isReplica(name string) func([]string) bool {
	return func(args []string) bool { return args[1] == "replica" && slices.Contains(args, name) }
}

func (list processList) replicas() (names []string) {
	for _, p := range list {
		if p.args[1] == "replica" {
			names = append(names, p.args[len(p.args)-1])
		}
	}
	slices.Sort(names)
	// A replica that is between fork and exec of a worker shows twice.
	return slices.Compact(names)
}

func (list processList) commandLines() (lines []string) {
	for _, p := range list {
		lines = append(lines, strings.Join(p.args, " "))
	}
	return lines
}

func (list processList) listeners() (addresses []string) {
	for _, p := range list {
		for _, c := range must(p.Connections()) {
			if c.Status == "LISTEN" || c.Type == syscall.SOCK_DGRAM || c.Family == syscall.AF_UNIX && c.Laddr.IP != "" {
				addresses = append(addresses, net.JoinHostPort(c.Laddr.IP, strconv.Itoa(int(c.Laddr.Port))))
			}
		}
	}
	return addresses
}

var backends = map[string]func(testing.TB) testBackend{
	"local": newLocalBackend, "kubernetes": newKubernetesBackend,
	"pbs": newBatchBackend, "sge": newBatchBackend, "slurm": newBatchBackend, "yarn": newYARNBackend,
}
