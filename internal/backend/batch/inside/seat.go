//go:build unix

package inside

import (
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
	addresses, err := backend.HeadAddresses(host, settings.PortRange.Value(), c.Path(), a.Cluster.SchedulerPort)
	if err != nil {
		return nil, err
	}
	return &Seat{Cluster: c, Spec: &a.Cluster, token: token, supervisor: os.Getppid(), addresses: addresses}, c.ClearHeadScratch()
}

// Addresses implements backend.Seat.
func (s *Seat) Addresses() backend.Addresses { return s.addresses }

// Leased implements backend.Seat.
func (s *Seat) Leased() (bool, error) {
	l, err := s.readLease()
	return l.Token == s.token && os.Getppid() == s.supervisor, err
}
