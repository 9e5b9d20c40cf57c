package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Defaults of a pool.
const (
	DefaultDrainTimeout Duration = "10m"
	DefaultDeathTimeout Duration = "5m"
	DefaultStartTimeout Duration = "10m"
)

// Pool is the stored spec of a set of replicas of one shape.
type Pool struct {
	Meta
	Name string `json:"name"`
	// Replicas is nil when an autoscaler sizes the pool, or it keeps its size.
	Replicas *int `json:"replicas,omitempty"`
	Shape
	Software
	Resources    map[string]float64 `json:"resources,omitempty"`
	Exclusive    bool               `json:"exclusive,omitempty"`
	DrainTimeout Duration           `json:"drain_timeout"`
	DeathTimeout Duration           `json:"death_timeout"`
	StartTimeout Duration           `json:"start_timeout"`
	WaitForReady bool               `json:"wait_for_ready"`

	Image      string          `json:"image,omitempty"`
	Kubernetes *KubernetesPool `json:"kubernetes,omitempty"`
	GKE        *GKEPool        `json:"gke,omitempty"`
	Batch      *BatchPool      `json:"batch,omitempty"`
	YARN       *YARNPool       `json:"yarn,omitempty"`
}

// Validate lists all that is wrong with the spec.
func (p *Pool) Validate() []Fault {
	var f faults
	f.check("name", CheckName(p.Name))
	if p.Replicas != nil {
		f.check("replicas", checkRange(*p.Replicas, 0, MaxReplicas))
	}
	p.Shape.validate(&f)
	p.Software.validate(&f)
	for _, name := range slices.Sorted(maps.Keys(p.Resources)) {
		f.check("resources", checkResource(name, p.Resources[name]))
	}
	if p.Exclusive && len(p.Resources) == 0 && p.GPUs == 0 {
		f.conflict("exclusive", []string{"resources", "gpus"},
			"no task could ever run on an exclusive pool that has no resources; set resources or gpus")
	}
	f.check("image", checkImage(p.Image))
	if p.Kubernetes != nil {
		p.Kubernetes.validate(&f)
	}
	if p.GKE != nil {
		p.GKE.validate(&f, p.GPUs)
	}
	if p.Batch != nil {
		p.Batch.validate(&f, p.Processes)
	}
	f.check("yarn.node_label", checkNodeLabel(p.OnYARN().NodeLabel))
	f.check("drain_timeout", checkDuration(p.DrainTimeout, 0))
	f.check("death_timeout", checkDuration(p.DeathTimeout, time.Second))
	f.check("start_timeout", checkDuration(p.StartTimeout, time.Second))
	return f
}

func checkResource(name string, amount float64) error {
	switch {
	case name == "":
		return errors.New("a resource has an empty name; give it the name that tasks ask for")
	case name != strings.TrimSpace(name):
		return fmt.Errorf("%q starts or ends with white space; remove it", name)
	case amount <= 0:
		return fmt.Errorf("the amount of %q is %v; use a number above 0", name, amount)
	}
	return nil
}

// HasOwnDask reports whether the pool's settings may lead to another Dask than the cluster's.
func (p *Pool) HasOwnDask() bool {
	return p.Python != "" || p.Image != "" || len(p.OnBatch().Prologue) > 0 ||
		p.Env["PATH"] != "" || p.Env["PYTHONPATH"] != "" || p.Env["PYTHONHOME"] != ""
}

// WorkerResources are the Dask resources of each worker, with its GPUs.
func (p *Pool) WorkerResources() map[string]float64 {
	resources := map[string]float64{}
	if p.GPUs > 0 {
		resources["GPU"] = float64(p.GPUs / p.Processes)
	}
	maps.Copy(resources, p.Resources)
	return resources
}

// Revision changes when the replicas must be replaced to follow the spec.
// Replicas take the cluster's software from the head each time they join it,
// so a change there costs no allocation.
func (p *Pool) Revision(cluster *Cluster) string {
	parts := []any{
		p.Cores, p.Memory.Bytes(), p.Processes, p.Threads, p.GPUs, p.Over(Software{}),
		p.WorkerResources(), p.Exclusive, cluster.CAVersion, cluster.RuntimeVersion,
	}
	if k, gke := p.OnKubernetes(cluster), cmp.Or(p.GKE, &GKEPool{}); cluster.Image != "" {
		parts = append(parts, cmp.Or(p.Image, cluster.Image), k.meaning(), k.GPUResource, gke.Spot, gke.Accelerator, p.NodePool("", ""))
	}
	// Jobs run the cluster's prologue too, since they use its Python.
	batch := p.OnBatch()
	batch.MaxQueued, batch.Prologue = DefaultMaxQueued, slices.Concat(cluster.OnBatch().Prologue, batch.Prologue)
	if Digest(batch) != Digest(new(Pool).OnBatch()) {
		parts = append(parts, batch)
	}
	if yarn := p.OnYARN(); yarn != (YARNPool{}) {
		parts = append(parts, yarn)
	}
	return Digest(parts...)
}
