package staging

import (
	"fmt"
	"math"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Size is the smallest container that has some cores and memory.
func Size(cores float64, memory spec.Size) hadoop.Resource {
	return hadoop.Resource{Cores: int64(math.Ceil(cores)), MemoryMiB: (memory.Bytes() + 1<<20 - 1) >> 20}
}

// Limit is the largest container that YARN gives.
type Limit hadoop.Resource

// Refusal returns why YARN would not give a container, or nil. owner has the attributes named prefix+"cores" and prefix+"memory".
func (l Limit) Refusal(asked hadoop.Resource, owner, prefix string) *spec.Problem {
	refusal := func(attribute, asks, largest string) *spec.Problem {
		return &spec.Problem{
			Code: spec.LaunchRefused, Mend: "Lower " + prefix + attribute + ".",
			Message: fmt.Sprintf("%s asks for %s, and YARN's largest container has %s", owner, asks, largest),
		}
	}
	switch {
	case asked.MemoryMiB > l.MemoryMiB:
		size := func(mib int64) string { return fmt.Sprintf("%s (%d MiB)", spec.FormatBytes(mib<<20), mib) }
		return refusal("memory", size(asked.MemoryMiB), size(l.MemoryMiB))
	case asked.Cores > l.Cores:
		return refusal("cores", spec.Count(int(asked.Cores), "core"), spec.Count(int(l.Cores), "core"))
	}
	return nil
}
