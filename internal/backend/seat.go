package backend

import (
	"hash/crc32"
	"net"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Seat is a backend as the head sees its own place in it.
type Seat interface {
	Addresses() Addresses
	// Announce tells replicas and sites where the control API is.
	Announce(address string) error
	// Leased reports whether this head may still act for its cluster.
	Leased() (bool, error)
}

// Addresses say where a head listens.
type Addresses struct {
	// Control is a host and port, which may be 0 for any.
	Control string
	// The scheduler listens on each of Hosts, and workers reach it by the first.
	Hosts []string
	// SchedulerPort is the default. With 0 the scheduler takes a free port.
	SchedulerPort int
	// ClientHost, if set, is a name for clients that outlasts this head.
	ClientHost string
}

// HeadAddresses picks a head's two ports from a range, if there is one. It starts at a place of the
// cluster's own, so that it keeps its ports across restarts, and two that start together do not race for the same.
func HeadAddresses(host string, ports spec.Ports, cluster string, schedulerPort int) (Addresses, error) {
	addresses := Addresses{Control: net.JoinHostPort(host, "0"), Hosts: []string{host}}
	if ports == (spec.Ports{}) {
		return addresses, nil
	}
	offset := int(crc32.ChecksumIEEE([]byte(cluster)) >> 16)
	if schedulerPort != 0 {
		if reserved, err := Listen(host, spec.Ports{First: schedulerPort, Last: schedulerPort}, 0); err == nil {
			defer reserved.Close()
		}
	} else {
		scheduler, err := Listen(host, ports, offset)
		if err != nil {
			return addresses, err
		}
		defer scheduler.Close()
		addresses.SchedulerPort = scheduler.Addr().(*net.TCPAddr).Port
	}
	control, err := Listen(host, ports, offset)
	if err != nil {
		return addresses, err
	}
	addresses.Control = control.Addr().String()
	return addresses, control.Close()
}
