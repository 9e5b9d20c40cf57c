package gketest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
)

var (
	nodePoolName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`)
	machineType  = regexp.MustCompile(`^[a-z]\d[a-z]?-[-a-z0-9]+$`)
)

func invalid(format string, args ...any) *refusal {
	return refuse(code.Code_INVALID_ARGUMENT, format, args...)
}

func checkNodePool(cluster *containerpb.Cluster, pool *containerpb.NodePool) *refusal {
	config := pool.GetConfig()
	for _, zone := range pool.GetLocations() {
		if !strings.HasPrefix(zone, Location+"-") {
			return invalid("Specified location %q is not a valid zone in the cluster's region %q.", zone, Location)
		}
	}
	switch {
	case !nodePoolName.MatchString(pool.GetName()):
		return invalid("Node_pool.name must match the pattern %s.", nodePoolName)
	case config.GetMachineType() != "" && !machineType.MatchString(config.GetMachineType()):
		return invalid("Invalid machine type %s in zone %s-b.", config.GetMachineType(), Location)
	case config.GetDiskSizeGb() != 0 && config.GetDiskSizeGb() < 10:
		return invalid("Node_config.disk_size_gb must be at least 10.")
	case config.GetWorkloadMetadataConfig().GetMode() == containerpb.WorkloadMetadataConfig_GKE_METADATA &&
		cluster.GetWorkloadIdentityConfig().GetWorkloadPool() == "":
		return invalid("GKE_METADATA can only be used if Workload Identity is enabled on the cluster.")
	}
	return checkAutoscaling(pool.GetAutoscaling())
}

func checkAutoscaling(a *containerpb.NodePoolAutoscaling) *refusal {
	switch {
	case a.GetMinNodeCount()+a.GetMaxNodeCount() > 0 && a.GetTotalMinNodeCount()+a.GetTotalMaxNodeCount() > 0:
		return invalid("The total node counts are mutually exclusive with those for one location.")
	case a.GetEnabled() && a.GetMaxNodeCount()+a.GetTotalMaxNodeCount() < 1:
		return invalid("Node_pool_autoscaling.max_node_count must be at least 1.")
	}
	return nil
}

// withDefaults fills in what GKE chooses and adds by itself.
func withDefaults(cluster *containerpb.Cluster, pool *containerpb.NodePool) *containerpb.NodePool {
	pool.Status = cmp.Or(pool.Status, containerpb.NodePool_RUNNING)
	if len(pool.Locations) == 0 {
		pool.Locations = slices.Clone(cluster.Locations)
	}
	pool.Config = cmp.Or(pool.Config, &containerpb.NodeConfig{})
	config := pool.Config
	config.MachineType = cmp.Or(config.MachineType, "e2-medium")
	config.DiskSizeGb = cmp.Or(config.DiskSizeGb, 100)
	config.DiskType = cmp.Or(config.DiskType, "pd-balanced")
	config.ImageType = cmp.Or(config.ImageType, "COS_CONTAINERD")
	config.ServiceAccount = cmp.Or(config.ServiceAccount, "default")
	config.ResourceLabels = map[string]string{"goog-gke-node-pool-provisioning-model": "on-demand"}
	if config.Spot {
		config.ResourceLabels["goog-gke-node-pool-provisioning-model"] = "spot"
	}
	if strings.HasPrefix(config.MachineType, "g2-") && len(config.Accelerators) == 0 {
		config.Accelerators = []*containerpb.AcceleratorConfig{{AcceleratorType: "nvidia-l4", AcceleratorCount: 1}}
	}
	if len(config.Accelerators) > 0 {
		addTaint(config, "nvidia.com/gpu", "present")
	}
	if strings.HasPrefix(config.MachineType, "t2a-") {
		addTaint(config, "kubernetes.io/arch", "arm64")
	}
	return pool
}

func addTaint(config *containerpb.NodeConfig, key, value string) {
	if !slices.ContainsFunc(config.Taints, func(taint *containerpb.NodeTaint) bool { return taint.Key == key }) {
		config.Taints = append(config.Taints, &containerpb.NodeTaint{Key: key, Value: value, Effect: containerpb.NodeTaint_NO_SCHEDULE})
	}
}
