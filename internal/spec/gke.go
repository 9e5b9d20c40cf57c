package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// DefaultMaxNodes bounds a pool's own node pool.
const DefaultMaxNodes = 10

// GKEPool is a pool's settings on GKE.
type GKEPool struct {
	Spot bool `json:"spot,omitempty"`
	// Accelerator is a GPU type, such as nvidia-l4.
	Accelerator string `json:"accelerator,omitempty"`

	// MachineType gives the pool a node pool of its own, which the rest describe.
	MachineType      string `json:"machine_type,omitempty"`
	MaxNodes         int    `json:"max_nodes,omitempty"`
	AcceleratorCount int    `json:"accelerator_count,omitempty"`
	// GPUDriver is "default", "latest" or "none". Empty means "default".
	GPUDriver          string   `json:"gpu_driver,omitempty"`
	Zones              []string `json:"zones,omitempty"`
	DiskSize           Size     `json:"disk_size,omitempty"`
	DiskType           string   `json:"disk_type,omitempty"`
	NodeServiceAccount string   `json:"node_service_account,omitempty"`
}

// DiskGiB is DiskSize rounded up to the unit in which Compute Engine counts, or 0 if it is unset.
func (g *GKEPool) DiskGiB() int64 {
	return (g.DiskSize.Bytes() + 1<<30 - 1) >> 30
}

// nodesDigest covers all that makes one node differ from another, however it is spelled.
func (p *Pool) nodesDigest() string {
	g := p.GKE
	return Digest(g.MachineType, g.Spot, g.Accelerator, p.AcceleratorsPerNode(), cmp.Or(g.GPUDriver, "default"),
		slices.Compact(slices.Sorted(slices.Values(g.Zones))), g.DiskGiB(), g.DiskType, g.NodeServiceAccount)
}

// NodePoolPrefix starts the name of each node pool of one Dask cluster, or with a pool's name, of that pool.
func NodePoolPrefix(namespace, cluster, pool string) string {
	prefix := "dask-" + Digest(namespace, cluster)[:10] + "-"
	if pool != "" {
		prefix += Digest(pool)[:8] + "-"
	}
	return prefix
}

// NodePool names a pool's own node pool, or is empty if it has none. Other
// nodes get another name, so that a roll has both the old and the new.
func (p *Pool) NodePool(namespace, cluster string) string {
	if p.GKE == nil || p.GKE.MachineType == "" {
		return ""
	}
	return NodePoolPrefix(namespace, cluster, p.Name) + p.nodesDigest()[:8]
}

// AcceleratorsPerNode is by default what one replica needs.
func (p *Pool) AcceleratorsPerNode() int {
	if p.GKE == nil || p.GKE.Accelerator == "" {
		return 0
	}
	return max(p.GKE.AcceleratorCount, p.GPUs)
}

func (g *GKEPool) validate(f *faults, gpus int) {
	if g.MachineType == "" && (g.MaxNodes != 0 || g.AcceleratorCount != 0 || g.GPUDriver != "" || len(g.Zones) > 0 ||
		g.DiskSize != "" || g.DiskType != "" || g.NodeServiceAccount != "") {
		f.check("gke", errors.New("only spot and accelerator apply without a node pool of the pool's own; set machine_type"))
	}
	f.check("gke.max_nodes", checkRange(g.MaxNodes, 0, 15_000))
	if g.Accelerator == "" && (g.AcceleratorCount != 0 || g.GPUDriver != "") {
		f.check("gke.accelerator", errors.New(`accelerator_count and gpu_driver need it; name a type such as "nvidia-l4"`))
	}
	if g.Accelerator != "" && gpus == 0 {
		f.conflict("gke.accelerator", []string{"gpus"}, "no replica would get one; set gpus")
	}
	if g.MachineType != "" && g.Accelerator == "" && gpus > 0 {
		f.conflict("gke.accelerator", []string{"gpus", "gke.machine_type"},
			`the pool's own nodes need it to get GPUs and a driver; name a type such as "nvidia-l4"`)
	}
	if g.AcceleratorCount != 0 && g.AcceleratorCount < gpus {
		f.conflict("gke.accelerator_count", []string{"gpus"}, "a node with %d could not hold a replica with %d; raise it", g.AcceleratorCount, gpus)
	}
	if !slices.Contains([]string{"", "default", "latest", "none"}, g.GPUDriver) {
		f.check("gke.gpu_driver", errors.New(`use "default", "latest" or "none"`))
	}
	if g.DiskSize != "" {
		f.check("gke.disk_size", g.checkDiskSize())
	}
}

func (g *GKEPool) checkDiskSize() error {
	if _, err := g.DiskSize.Parse(); err != nil {
		return err
	}
	if size := g.DiskGiB(); size < 10 || size > 64<<10 {
		return fmt.Errorf("a node's disk cannot be %s; use from 10GiB to 64TiB", g.DiskSize)
	}
	return nil
}
