//go:build unix

package scheduler

import (
	"bytes"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// addRefusals has what needs the live Python Scheduler raise under the name that users know it by.
func addRefusals(calls map[string]handler) {
	calls["performance_report"] = func(call) (any, error) { return nil, wire.Unsupported("performance_report") }

	// A report begins by running a function of its own here, and had better fail before the work than after it.
	run := calls["run_function"]
	calls["run_function"] = func(c call) (any, error) {
		if bytes.Contains(c.Get("function").Bytes(), []byte("performance_report.__aenter__.<locals>")) {
			return nil, wire.Unsupported("performance_report")
		}
		return run(c)
	}
}

// raisedOnReading is a pickle that raises as it is loaded, for a reader that takes any reply for data.
func raisedOnReading(raised wire.Exception) wire.Pickled {
	// This is dask.local.reraise(exception), between the two bytes that open a pickle and the one that ends it.
	exception := raised.Pickle()
	opening, body, end := exception[:2], exception[2:len(exception)-1], exception[len(exception)-1:]
	raising := slices.Concat(opening, []byte("cdask.local\nreraise\n("), body, []byte("tR"), end)
	return wire.Pickled{Header: wire.PickledHeader(raising, 0)}
}
