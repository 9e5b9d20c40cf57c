package spec

import (
	"fmt"
	"strings"
)

// Versions are those of an interpreter and the Dask in it.
type Versions struct {
	Python      string `json:"python"`
	Dask        string `json:"dask"`
	Distributed string `json:"distributed"`
}

func (v Versions) String() string {
	return fmt.Sprintf("Python %s, dask %s, distributed %s", v.Python, v.Dask, v.Distributed)
}

// Mismatch returns the problem if workers with v cannot serve a head, or nil.
// Pickles carry bytecode and Dask's private classes, so only Python's patch
// level may differ.
func (v Versions) Mismatch(head Versions) *Problem {
	if minor(v.Python) == minor(head.Python) && v.Dask == head.Dask && v.Distributed == head.Distributed {
		return nil
	}
	return &Problem{
		Code:    VersionMismatch,
		Message: fmt.Sprintf("the workers have %s, but the head has %s", v, head),
	}
}

func minor(version string) string {
	parts := strings.SplitN(version, ".", 3)
	return strings.Join(parts[:min(2, len(parts))], ".")
}
