package gke

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// ownerKey marks our node pools in their instance metadata which, unlike labels, no update can change.
const ownerKey = "terraform-provider-dask-node-pool"

// The default service account often is an editor of the project, so its nodes
// get only the scopes to pull images and to report on themselves.
var defaultAccountScopes = []string{
	"https://www.googleapis.com/auth/devstorage.read_only",
	"https://www.googleapis.com/auth/logging.write",
	"https://www.googleapis.com/auth/monitoring",
	"https://www.googleapis.com/auth/service.management.readonly",
	"https://www.googleapis.com/auth/servicecontrol",
	"https://www.googleapis.com/auth/trace.append",
}

var gpuDrivers = map[string]containerpb.GPUDriverInstallationConfig_GPUDriverVersion{
	"":        containerpb.GPUDriverInstallationConfig_DEFAULT,
	"default": containerpb.GPUDriverInstallationConfig_DEFAULT,
	"latest":  containerpb.GPUDriverInstallationConfig_LATEST,
	"none":    containerpb.GPUDriverInstallationConfig_INSTALLATION_DISABLED,
}

func isOurs(nodePool *containerpb.NodePool) bool {
	return nodePool.GetConfig().GetMetadata()[ownerKey] == nodePool.GetName()
}

// wantedNodePool is the node pool that a spec asks for. What it leaves unset is GKE's to choose.
func wantedNodePool(cluster *containerpb.Cluster, name string, pool *spec.Pool) *containerpb.NodePool {
	settings := pool.GKE
	config := &containerpb.NodeConfig{
		MachineType:    settings.MachineType,
		Spot:           settings.Spot,
		DiskSizeGb:     int32(settings.DiskGiB()),
		DiskType:       settings.DiskType,
		ServiceAccount: settings.NodeServiceAccount,
		OauthScopes:    defaultAccountScopes,
		Metadata:       map[string]string{ownerKey: name, "disable-legacy-endpoints": "true"},
		Labels:         map[string]string{cloud.NodePoolLabel: name},
		Taints:         []*containerpb.NodeTaint{{Key: cloud.NodePoolLabel, Value: name, Effect: containerpb.NodeTaint_NO_SCHEDULE}},
	}
	if settings.NodeServiceAccount != "" {
		config.OauthScopes = []string{cloudPlatformScope}
	}
	if count := pool.AcceleratorsPerNode(); count > 0 {
		config.Accelerators = []*containerpb.AcceleratorConfig{{
			AcceleratorType:             settings.Accelerator,
			AcceleratorCount:            int64(count),
			GpuDriverInstallationConfig: &containerpb.GPUDriverInstallationConfig{GpuDriverVersion: gpuDrivers[settings.GPUDriver].Enum()},
		}}
	}
	if cluster.GetWorkloadIdentityConfig().GetWorkloadPool() != "" {
		config.WorkloadMetadataConfig = &containerpb.WorkloadMetadataConfig{Mode: containerpb.WorkloadMetadataConfig_GKE_METADATA}
	}
	return &containerpb.NodePool{
		Name:      name,
		Config:    config,
		Locations: slices.Compact(slices.Sorted(slices.Values(settings.Zones))),
		Autoscaling: &containerpb.NodePoolAutoscaling{
			Enabled:           true,
			TotalMaxNodeCount: int32(cmp.Or(settings.MaxNodes, spec.DefaultMaxNodes)),
			// Dask needs capacity more than an even spread over zones.
			LocationPolicy: containerpb.NodePoolAutoscaling_ANY,
		},
		// A cluster in a release channel refuses anything else.
		Management: &containerpb.NodeManagement{AutoRepair: true, AutoUpgrade: true},
	}
}
