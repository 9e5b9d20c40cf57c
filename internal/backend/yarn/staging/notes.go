package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

// The provider writes the first of these, and the head the others.
const (
	Appointed Note[Appointment]  = "appointment"
	Announced Note[Announcement] = "announcement"
	Placed    Note[[]Placement]  = "containers"
)

// Appointment names the one application that may act for a cluster.
type Appointment struct {
	Application string `json:"application"`
	// Revision is the ApplicationRevision of the spec that it was submitted with.
	Revision string `json:"revision"`
	// Term changes to have the application's master start its head again.
	Term string `json:"term"`
	// RenewAt, if set, is when the application is near the end of its HDFS token.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// Announcement is where a head listens.
type Announcement struct {
	Term    string `json:"term"`
	Address string `json:"address"`
}

// Placement is the container of a replica that runs, or lately did.
type Placement struct {
	Replica   string           `json:"replica"`
	Pool      string           `json:"pool"`
	Revision  string           `json:"revision"`
	Processes int              `json:"processes"`
	Container hadoop.Container `json:"container"`
	// Forgotten ones are kept only for their logs.
	Forgotten bool `json:"forgotten,omitempty"`
}

// HeadAddress is that of the control API which was last announced.
func (d *Dir) HeadAddress(ctx context.Context) (string, error) {
	announced, err := Announced.Read(ctx, d)
	if err == nil && announced.Address == "" {
		err = errors.New("the head has announced no address")
	}
	return announced.Address, err
}

// Note is a file that one side leaves for the other. Since each may be of an
// earlier release, its fields are only ever added to.
type Note[T any] string

func (n Note[T]) file(d *Dir) string { return d.path(headDir, string(n)+extension) }

// Read returns the zero value for a note that is not there.
func (n Note[T]) Read(ctx context.Context, d *Dir) (value T, err error) {
	file := n.file(d)
	data, err := d.readFile(ctx, file)
	if errors.Is(err, backend.ErrNotFound) {
		return value, nil
	}
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = fmt.Errorf("%s on HDFS is damaged; delete it", file)
	}
	return value, err
}

// Remove does nothing if the note is not there.
func (n Note[T]) Remove(ctx context.Context, d *Dir) error { return d.HDFS.Delete(ctx, n.file(d)) }

// Write replaces a note atomically.
func (n Note[T]) Write(ctx context.Context, d *Dir, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.writeFile(ctx, n.file(d), data)
}
