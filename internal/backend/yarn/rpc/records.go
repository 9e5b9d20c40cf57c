package rpc

import (
	"iter"
	"net"
	"strconv"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
)

// The field numbers in this package are those of Hadoop's yarn_protos.proto,
// yarn_service_protos.proto and RpcHeader.proto.

const (
	gpuResource       = "yarn.io/gpu"
	anyHost           = "*"
	unknownExitStatus = -1000
)

// Resource is the size of a container, or an amount of room. A cluster that
// does not count cores or GPUs ignores them in an Ask, without an error.
type Resource struct{ MemoryMiB, Cores, GPUs int64 }

// message is a ResourceProto.
func (r Resource) message() wire.Builder {
	b := wire.Builder{}.Int(1, r.MemoryMiB).Int(2, r.Cores)
	if r.GPUs != 0 {
		b = b.Bytes(3, wire.Builder{}.Text(1, gpuResource).Int(2, r.GPUs))
	}
	return b
}

func readResource(m wire.Message) Resource {
	r := Resource{MemoryMiB: m.Int(1), Cores: m.Int(2)}
	for entry := range m.Each(3) {
		if entry.Text(1) == gpuResource {
			r.GPUs = entry.Int(2)
		}
	}
	return r
}

// Container is room on one node that the application holds.
type Container struct {
	ID       ContainerID
	Node     string // host:port of the NodeManager's RPC service
	Web      string // host:port of its web server
	Resource Resource
	Priority int32

	token *string // an encoded TokenProto, behind a pointer that fmt does not follow
}

// readContainers reads ContainerProtos.
func readContainers(messages iter.Seq[wire.Message]) (containers []Container) {
	for m := range messages {
		containers = append(containers, Container{
			ID:       readContainerID(m.Nested(1)),
			Node:     readNode(m.Nested(2)),
			Web:      m.Text(3),
			Resource: readResource(m.Nested(4)),
			Priority: int32(m.Nested(5).Int(1)),
			token:    new(m.Text(6)),
		})
	}
	return containers
}

// readNode reads a NodeIdProto.
func readNode(m wire.Message) string {
	return net.JoinHostPort(m.Text(1), strconv.FormatInt(m.Int(2), 10))
}

// Ask requests containers on any host. It replaces the last Ask of the same
// priority, so each size and label needs a priority of its own.
type Ask struct {
	Priority  int32
	Resource  Resource
	Count     int32 // the total still wanted; 0 withdraws the request
	NodeLabel string
}

// message is a ResourceRequestProto.
func (a Ask) message() wire.Builder {
	b := wire.Builder{}.
		Bytes(1, wire.Builder{}.Int(1, int64(a.Priority))).
		Text(2, anyHost).
		Bytes(3, a.Resource.message()).
		Int(4, int64(a.Count))
	if a.NodeLabel != "" { // an empty label would override the queue's default
		b = b.Text(6, a.NodeLabel)
	}
	return b
}

// Ended tells how a container ended. A negative status is YARN's own, such as
// -100 for released or lost, -102 for preempted and -105 for stopped.
type Ended struct {
	ID          ContainerID
	ExitStatus  int32
	Diagnostics string
}

// readEnded reads a ContainerStatusProto.
func readEnded(m wire.Message) Ended {
	ended := Ended{ID: readContainerID(m.Nested(1)), ExitStatus: unknownExitStatus, Diagnostics: m.Text(3)}
	if m.Has(4) {
		ended.ExitStatus = int32(m.Int(4))
	}
	return ended
}

// Registration is what the ResourceManager tells a master that registers.
type Registration struct {
	Queue string
	// Kept are still running from earlier attempts. After a failover they may
	// include this attempt's own, or miss those whose nodes have yet to report.
	Kept []Container
}

// readRegistration reads a RegisterApplicationMasterResponseProto.
func readRegistration(m wire.Message) Registration {
	return Registration{Queue: m.Text(5), Kept: readContainers(m.Each(4))}
}

// Allocation is the news since the last heartbeat.
type Allocation struct {
	Granted    []Container
	Kept       []Container // from earlier attempts, on nodes that reported late
	Ended      []Ended
	Preempting []ContainerID // wanted back, whether or not others would do instead
	Headroom   Resource
	Nodes      int
}

// readAllocation reads an AllocateResponseProto.
func readAllocation(m wire.Message) Allocation {
	a := Allocation{
		Granted:  readContainers(m.Each(3)),
		Kept:     readContainers(m.Each(17)),
		Headroom: readResource(m.Nested(5)),
		Nodes:    int(m.Int(7)),
	}
	for status := range m.Each(4) {
		a.Ended = append(a.Ended, readEnded(status))
	}
	strict, negotiable := m.Nested(8).Nested(1).Each(1), m.Nested(8).Nested(2).Each(2)
	for _, contract := range []iter.Seq[wire.Message]{strict, negotiable} {
		for container := range contract {
			a.Preempting = append(a.Preempting, readContainerID(container.Nested(1)))
		}
	}
	return a
}
