package spec

import "time"

// Defaults of an autoscaler.
const (
	DefaultIdleTimeout    Duration = "2m"
	DefaultTargetDuration Duration = "5s"
)

// Autoscaler is the stored policy that sizes one pool.
type Autoscaler struct {
	Meta
	MinReplicas    int      `json:"min_replicas"`
	MaxReplicas    int      `json:"max_replicas"`
	IdleTimeout    Duration `json:"idle_timeout"`
	TargetDuration Duration `json:"target_duration"`
}

// Validate lists all that is wrong with the spec.
func (a *Autoscaler) Validate() []Fault {
	var f faults
	minOK := f.check("min_replicas", checkRange(a.MinReplicas, 0, MaxReplicas))
	maxOK := f.check("max_replicas", checkRange(a.MaxReplicas, 1, MaxReplicas))
	if minOK && maxOK && a.MinReplicas > a.MaxReplicas {
		f.conflict("min_replicas", []string{"max_replicas"},
			"%d is over max_replicas, which is %d; lower min_replicas or raise max_replicas", a.MinReplicas, a.MaxReplicas)
	}
	f.check("idle_timeout", checkDuration(a.IdleTimeout, time.Second))
	f.check("target_duration", checkDuration(a.TargetDuration, time.Millisecond))
	return f
}
