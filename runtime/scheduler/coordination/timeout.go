package coordination

import (
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// deadline is zero if the call has no timeout.
func (c Call) deadline() time.Time {
	if timeout := c.Get("timeout"); !timeout.IsNil() {
		return time.Now().Add(timeout.Duration())
	}
	return time.Time{}
}

// spelledDeadline also takes a timeout such as "30 s", which only Variable.set sends.
func (c Call) spelledDeadline() (time.Time, error) {
	timeout := c.Get("timeout")
	if timeout.IsNil() {
		return time.Time{}, nil
	}
	seconds, err := timeout.Seconds()
	return time.Now().Add(wire.Duration(seconds)), err
}
