package backend

import (
	"errors"
	"fmt"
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
