//go:build unix

package acceptance

import (
	"syscall"
	"testing"
)

// testBackend is what the suite needs of a backend beyond the product's own
// interfaces: ways to break things, and to see what is really there.
type testBackend interface {
	// URL starts each id. ProviderBlock is the inside of the provider block.
	URL() string
	ProviderBlock() string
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

var backends = map[string]func(testing.TB) testBackend{"local": newLocalBackend}
