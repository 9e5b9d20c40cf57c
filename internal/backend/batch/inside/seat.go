//go:build unix

package inside

import (
	"hash/crc32"
	"net"
	"os"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Seat is a head's place, which lasts as long as its supervisor holds the lease.
type Seat struct {
	*Cluster
	// Spec is the one that the head was appointed with.
	Spec       *spec.Cluster
	token      string
	supervisor int
	addresses  backend.Addresses
}

// TakeSeat is for the process that KeepHead starts.
func (c *Cluster) TakeSeat(token string) (*Seat, error) {
	a, err := c.appointment()
	if err != nil {
		return nil, err
	}
	settings := a.Cluster.OnBatch()
	host, err := chooseAddress(settings.Interface, "")
	if err != nil {
		return nil, err
	}
	s := &Seat{
		Cluster: c, Spec: &a.Cluster, token: token, supervisor: os.Getppid(),
		addresses: backend.Addresses{Control: net.JoinHostPort(host, "0"), Hosts: []string{host}},
	}
	if ports := settings.PortRange.Value(); ports != (spec.Ports{}) {
		if err := s.choosePorts(host, ports); err != nil {
			return nil, err
		}
	}
	return s, c.ClearHeadScratch()
}

// choosePorts starts at a place of the cluster's own, so that it keeps its
// ports across restarts, and two that start together do not race for the same.
func (s *Seat) choosePorts(host string, ports spec.Ports) error {
	offset := int(crc32.ChecksumIEEE([]byte(s.Path())) >> 16)
	if s.Spec.SchedulerPort != 0 {
		ports := spec.Ports{First: s.Spec.SchedulerPort, Last: s.Spec.SchedulerPort}
		if reserved, err := backend.Listen(host, ports, 0); err == nil {
			defer reserved.Close()
		}
	} else {
		scheduler, err := backend.Listen(host, ports, offset)
		if err != nil {
			return err
		}
		defer scheduler.Close()
		s.addresses.SchedulerPort = scheduler.Addr().(*net.TCPAddr).Port
	}
	control, err := backend.Listen(host, ports, offset)
	if err != nil {
		return err
	}
	s.addresses.Control = control.Addr().String()
	return control.Close()
}

// Addresses implements backend.Seat.
func (s *Seat) Addresses() backend.Addresses { return s.addresses }

// Leased implements backend.Seat.
func (s *Seat) Leased() (bool, error) {
	l, err := s.readLease()
	return l.Token == s.token && os.Getppid() == s.supervisor, err
}
