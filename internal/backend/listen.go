package backend

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"syscall"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Listen opens the first free port of a range, from an offset into it and then around.
func Listen(host string, ports spec.Ports, offset int) (net.Listener, error) {
	size := ports.Last - ports.First + 1
	for i := range size {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(ports.First+(offset+i)%size)))
		if !errors.Is(err, syscall.EADDRINUSE) {
			return listener, err
		}
	}
	return nil, spec.Problem{
		Code: spec.PortUnavailable, Mend: "Widen port_range.",
		Message: fmt.Sprintf("no port from %d to %d is free on %s", ports.First, ports.Last, host),
	}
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
