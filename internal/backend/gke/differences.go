package gke

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
)

// difference is one setting of a node pool that is not as wanted. With neither
// update nor autoscaling, only a new node pool mends it.
type difference struct {
	setting, got, want string
	update             *containerpb.UpdateNodePoolRequest
	autoscaling        *containerpb.NodePoolAutoscaling
}

func (d difference) String() string {
	return fmt.Sprintf("%s: %s instead of %s", d.setting, cmp.Or(d.got, "none"), d.want)
}

func (d difference) needsReplacement() bool { return d.update == nil && d.autoscaling == nil }

// gkeKey matches the labels and taints that GKE adds itself, as for GPUs and Arm.
var gkeKey = regexp.MustCompile(`^([^/]+\.)?(nvidia\.com|google\.com|gke\.io|kubernetes\.io|k8s\.io)/`)

// differences gives each setting an update of its own, because GKE applies some
// combinations only to new nodes.
func differences(got, want *containerpb.NodePool) []difference {
	type update = containerpb.UpdateNodePoolRequest
	g, w := got.GetConfig(), want.GetConfig()
	all := []difference{
		{setting: "spot", got: fmt.Sprint(g.GetSpot()), want: fmt.Sprint(w.GetSpot())},
		{setting: "service account", got: g.GetServiceAccount(), want: w.GetServiceAccount()},
		{setting: "autoscaling", got: describeAutoscaling(got.GetAutoscaling()), want: describeAutoscaling(want.GetAutoscaling()),
			autoscaling: want.GetAutoscaling()},
		{setting: "label " + cloud.NodePoolLabel, got: g.GetLabels()[cloud.NodePoolLabel], want: want.GetName(),
			update: labelsUpdate(got)},
		{setting: "taints", got: describeTaints(g.GetTaints()), want: describeTaints(w.GetTaints()),
			update: &update{Taints: &containerpb.NodeTaints{Taints: w.GetTaints()}}},
		{setting: "zones", got: describeSet(got.GetLocations()), want: describeSet(want.GetLocations()),
			update: &update{Locations: want.GetLocations()}},
		{setting: "machine type", got: g.GetMachineType(), want: w.GetMachineType(),
			update: &update{MachineType: w.GetMachineType()}},
		{setting: "disk type", got: g.GetDiskType(), want: w.GetDiskType(),
			update: &update{DiskType: w.GetDiskType()}},
		{setting: "disk size", got: describeDiskSize(g), want: describeDiskSize(w),
			update: &update{DiskSizeGb: int64(w.GetDiskSizeGb())}},
		{setting: "accelerators", got: describeAccelerators(g), want: describeAccelerators(w),
			update: &update{Accelerators: w.GetAccelerators()}},
		{setting: "workload metadata", got: describeMetadataMode(g), want: describeMetadataMode(w),
			update: &update{WorkloadMetadataConfig: w.GetWorkloadMetadataConfig()}},
	}
	// Other families come with their GPUs, and no update can take the last one away.
	if len(w.GetAccelerators()) == 0 && len(g.GetAccelerators()) > 0 && strings.HasPrefix(w.GetMachineType(), "n1-") {
		all = append(all, difference{setting: "accelerators", got: describeAccelerators(g), want: "none"})
	}
	return slices.DeleteFunc(all, func(d difference) bool { return d.want == "" || d.got == d.want })
}

// labelsUpdate restores our label. An update replaces all labels, so it repeats those that people added.
func labelsUpdate(nodePool *containerpb.NodePool) *containerpb.UpdateNodePoolRequest {
	labels := map[string]string{}
	maps.Copy(labels, nodePool.GetConfig().GetLabels())
	maps.DeleteFunc(labels, func(key, _ string) bool { return gkeKey.MatchString(key) })
	labels[cloud.NodePoolLabel] = nodePool.GetName()
	return &containerpb.UpdateNodePoolRequest{Labels: &containerpb.NodeLabels{Labels: labels}}
}

func describeSet(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}

func describeAutoscaling(a *containerpb.NodePoolAutoscaling) string {
	switch {
	case !a.GetEnabled():
		return "off"
	case a.GetTotalMaxNodeCount() == 0:
		return fmt.Sprintf("%d to %d nodes in each zone", a.GetMinNodeCount(), a.GetMaxNodeCount())
	}
	return fmt.Sprintf("%d to %d nodes", a.GetTotalMinNodeCount(), a.GetTotalMaxNodeCount())
}

// describeTaints leaves out GKE's own, and those that keep no replica away.
func describeTaints(taints []*containerpb.NodeTaint) string {
	var described []string
	for _, taint := range taints {
		if !gkeKey.MatchString(taint.GetKey()) && taint.GetEffect() != containerpb.NodeTaint_PREFER_NO_SCHEDULE {
			described = append(described, fmt.Sprintf("%s=%s:%s", taint.GetKey(), taint.GetValue(), taint.GetEffect()))
		}
	}
	return describeSet(described)
}

func describeDiskSize(config *containerpb.NodeConfig) string {
	if config.GetDiskSizeGb() == 0 {
		return ""
	}
	return fmt.Sprintf("%d GiB", config.GetDiskSizeGb())
}

func describeAccelerators(config *containerpb.NodeConfig) string {
	var described []string
	for _, a := range config.GetAccelerators() {
		described = append(described, fmt.Sprintf("%d %s with driver %s",
			a.GetAcceleratorCount(), a.GetAcceleratorType(), a.GetGpuDriverInstallationConfig().GetGpuDriverVersion()))
	}
	return describeSet(described)
}

func describeMetadataMode(config *containerpb.NodeConfig) string {
	if config.GetWorkloadMetadataConfig() == nil {
		return ""
	}
	return config.GetWorkloadMetadataConfig().GetMode().String()
}
