package spec

import (
	"regexp"
	"strings"
	"testing"
)

func gkeTestPool(edit func(*Pool)) *Pool {
	pool := &Pool{Name: "gpu", Shape: Shape{GPUs: 1}, GKE: &GKEPool{
		MachineType: "n1-standard-8", Accelerator: "nvidia-tesla-t4", Zones: []string{"a", "b"}, DiskSize: "100GiB",
	}}
	edit(pool)
	return pool
}

func TestANodePoolIsRenamedOnlyForOtherNodes(t *testing.T) {
	before := gkeTestPool(func(*Pool) {}).NodePool("data", "main")
	for change, c := range map[string]struct {
		edit    func(*Pool)
		renamed bool
	}{
		"max_nodes":         {func(p *Pool) { p.GKE.MaxNodes = 99 }, false},
		"zones respelled":   {func(p *Pool) { p.GKE.Zones = []string{"b", "a", "b"} }, false},
		"disk respelled":    {func(p *Pool) { p.GKE.DiskSize = "107GB" }, false},
		"default driver":    {func(p *Pool) { p.GKE.GPUDriver = "default" }, false},
		"default count":     {func(p *Pool) { p.GKE.AcceleratorCount = 1 }, false},
		"machine_type":      {func(p *Pool) { p.GKE.MachineType = "n1-standard-4" }, true},
		"spot":              {func(p *Pool) { p.GKE.Spot = true }, true},
		"accelerator":       {func(p *Pool) { p.GKE.Accelerator = "nvidia-tesla-p4" }, true},
		"gpus":              {func(p *Pool) { p.GPUs = 2 }, true},
		"gpu_driver":        {func(p *Pool) { p.GKE.GPUDriver = "latest" }, true},
		"zones":             {func(p *Pool) { p.GKE.Zones = nil }, true},
		"a bit more disk":   {func(p *Pool) { p.GKE.DiskSize = "100.01GiB" }, true},
		"disk_type":         {func(p *Pool) { p.GKE.DiskType = "pd-ssd" }, true},
		"a service account": {func(p *Pool) { p.GKE.NodeServiceAccount = "a@b" }, true},
	} {
		after := gkeTestPool(c.edit).NodePool("data", "main")
		if (after != before) != c.renamed || !strings.HasPrefix(after, NodePoolPrefix("data", "main", "gpu")) {
			t.Errorf("%s: %s became %s", change, before, after)
		}
	}
	if !regexp.MustCompile(`^[a-z][-a-z0-9]{0,38}[a-z0-9]$`).MatchString(before) {
		t.Errorf("GKE would refuse the name %s", before)
	}
	for _, other := range []string{NodePoolPrefix("data", "main", "cpu"), NodePoolPrefix("data", "other", ""), NodePoolPrefix("other", "main", "")} {
		if strings.HasPrefix(before, other) {
			t.Errorf("%s would be removed with %s", before, other)
		}
	}
}

func TestGKESettingsAreChecked(t *testing.T) {
	for want, edit := range map[string]func(*Pool){
		"":                                   func(*Pool) {},
		"gke: only spot":                     func(p *Pool) { p.GKE.MachineType = "" },
		"gke.max_nodes":                      func(p *Pool) { p.GKE.MaxNodes = -1 },
		"gke.accelerator: no replica":        func(p *Pool) { p.GPUs = 0 },
		"gke.accelerator: the pool's own":    func(p *Pool) { p.GKE.Accelerator = "" },
		"gke.accelerator: accelerator_count": func(p *Pool) { p.GPUs, p.GKE.Accelerator, p.GKE.GPUDriver = 0, "", "none" },
		"gke.accelerator_count":              func(p *Pool) { p.GPUs, p.GKE.AcceleratorCount = 2, 1 },
		"gke.gpu_driver":                     func(p *Pool) { p.GKE.GPUDriver = "newest" },
		`gke.disk_size: "100" has no unit`:   func(p *Pool) { p.GKE.DiskSize = "100" },
		"gke.disk_size: a node's disk":       func(p *Pool) { p.GKE.DiskSize = "9GiB" },
	} {
		var got faults
		pool := gkeTestPool(edit)
		pool.GKE.validate(&got, pool.GPUs)
		if len(got) != min(len(want), 1) || len(got) == 1 && !strings.HasPrefix(got[0].Error(), want) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}
