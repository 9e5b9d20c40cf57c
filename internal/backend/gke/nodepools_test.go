package gke_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/proto"

	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const namespace, cluster = "data", "analytics"

func poolOf(name, machineType string) *spec.Pool {
	return &spec.Pool{Name: name, GKE: &spec.GKEPool{MachineType: machineType}}
}

func cpuPool() *spec.Pool { return poolOf("cpu", "n1-standard-8") }

func gpuPool() *spec.Pool {
	return &spec.Pool{Name: "gpu", Shape: spec.Shape{GPUs: 1}, GKE: &spec.GKEPool{
		MachineType: "g2-standard-24", Spot: true, MaxNodes: 4, Accelerator: "nvidia-l4", AcceleratorCount: 2, GPUDriver: "latest",
		Zones: []string{"europe-west1-c", "europe-west1-b"}, DiskSize: "200GB", DiskType: "pd-ssd", NodeServiceAccount: "nodes@p.test",
	}}
}

func nameOf(pool *spec.Pool) string { return pool.NodePool(namespace, cluster) }

func (w world) ensure(pool *spec.Pool) error {
	return w.host().Ensure(w.within(20*time.Second), namespace, cluster, pool)
}

func (w world) drift(host *gke.Host, pools ...*spec.Pool) ([]spec.Problem, error) {
	return host.Drift(w.t.Context(), namespace, cluster, pools)
}

func (w world) wantNoDrift(pools ...*spec.Pool) {
	w.t.Helper()
	if problems, err := w.drift(w.host(), pools...); len(problems) > 0 || err != nil {
		w.t.Errorf("got drift %v, %v", problems, err)
	}
}

func (w world) wantDrift(pool *spec.Pool, parts ...string) {
	w.t.Helper()
	problems, err := w.drift(w.host(), pool)
	if err != nil || len(problems) != 1 {
		w.t.Fatalf("got drift %v, %v; want one problem", problems, err)
	}
	if p := problems[0]; p.Code != spec.NodePoolChanged || p.Pool != pool.Name || p.Severity != spec.Failure {
		w.t.Errorf("got %+v", p)
	}
	contains(w.t, problems[0].Detail(), append(parts, nameOf(pool))...)
}

func (w world) changes() int { return w.Calls() - w.Calls("GetCluster", "GetOperation") }

func (w world) wantNodePools(want ...string) {
	w.t.Helper()
	var got []string
	for _, pool := range w.NodePools() {
		got = append(got, pool.Name)
	}
	equal(w.t, "node pools", fmt.Sprint(got), fmt.Sprint(want))
}

func TestEnsureMakesWhatTheSpecSays(t *testing.T) {
	w, name := newWorld(t), nameOf(gpuPool())
	w.SetWorkloadIdentity(true)
	succeed(t, w.ensure(gpuPool()))
	got := w.NodePools()[0]
	c, gpu := got.Config, got.Config.Accelerators[0]
	equal(t, "status", got.Status, pb.NodePool_RUNNING)
	equal(t, "size", fmt.Sprint(got.InitialNodeCount, got.Autoscaling.Enabled, got.Autoscaling.TotalMinNodeCount, got.Autoscaling.TotalMaxNodeCount), "0 true 0 4")
	equal(t, "nodes", fmt.Sprintln(c.MachineType, c.Spot, c.DiskSizeGb, c.DiskType, got.Locations),
		"g2-standard-24 true 187 pd-ssd [europe-west1-b europe-west1-c]\n")
	equal(t, "GPUs", fmt.Sprintln(gpu.AcceleratorCount, gpu.AcceleratorType, gpu.GpuDriverInstallationConfig.GetGpuDriverVersion()), "2 nvidia-l4 LATEST\n")
	equal(t, "identity", fmt.Sprintln(c.ServiceAccount, c.OauthScopes, c.WorkloadMetadataConfig.Mode),
		"nodes@p.test [https://www.googleapis.com/auth/cloud-platform] GKE_METADATA\n")
	equal(t, "label", c.Labels[cloud.NodePoolLabel], name)
	if !proto.Equal(c.Taints[0], &pb.NodeTaint{Key: cloud.NodePoolLabel, Value: name, Effect: pb.NodeTaint_NO_SCHEDULE}) {
		t.Errorf("got taints %v", c.Taints)
	}
}

func TestDefaultsLetNodesPullImagesAndNoMore(t *testing.T) {
	w := newWorld(t)
	succeed(t, w.ensure(cpuPool()))
	got := w.NodePools()[0]
	equal(t, "most nodes", got.Autoscaling.TotalMaxNodeCount, spec.DefaultMaxNodes)
	if scopes := fmt.Sprint(got.Config.OauthScopes); !strings.Contains(scopes, "devstorage.read_only") || strings.Contains(scopes, "cloud-platform") {
		t.Errorf("got scopes %s", scopes)
	}
}

func TestWhatGKEAddsIsNoDrift(t *testing.T) {
	w := newWorld(t)
	pools := []*spec.Pool{cpuPool(), gpuPool(), poolOf("arm", "t2a-standard-4"), poolOf("bundled", "g2-standard-4")}
	for _, pool := range pools {
		succeed(t, w.ensure(pool))
		w.EditNodePool(nameOf(pool), func(p *pb.NodePool) {
			p.Status, p.Config.Labels["team"] = pb.NodePool_RECONCILING, "data"
			slices.Reverse(p.Locations)
		})
		succeed(t, w.ensure(pool))
	}
	w.wantNoDrift(pools...)
	equal(t, "changes", w.changes(), len(pools))
}

func TestDriftIsNamedAndRepaired(t *testing.T) {
	for want, c := range map[string]struct {
		edit     func(*pb.NodePool)
		replaced bool
	}{
		"autoscaling: off instead of 0 to 4 nodes": {edit: func(p *pb.NodePool) { p.Autoscaling = nil }},
		"autoscaling: 1 to 4 nodes":                {edit: func(p *pb.NodePool) { p.Autoscaling.TotalMinNodeCount = 1 }},
		"0 to 4 nodes in each zone":                {edit: func(p *pb.NodePool) { p.Autoscaling = &pb.NodePoolAutoscaling{Enabled: true, MaxNodeCount: 4} }},
		"label " + cloud.NodePoolLabel + ": none":  {edit: func(p *pb.NodePool) { p.Config.Labels = nil }},
		"taints: none":                             {edit: func(p *pb.NodePool) { p.Config.Taints = nil }},
		"keep=out:NO_EXECUTE": {edit: func(p *pb.NodePool) {
			p.Config.Taints = append(p.Config.Taints, &pb.NodeTaint{Key: "keep", Value: "out", Effect: pb.NodeTaint_NO_EXECUTE})
		}},
		"zones: europe-west1-d instead":   {edit: func(p *pb.NodePool) { p.Locations = []string{"europe-west1-d"} }},
		"machine type: g2-standard-4":     {edit: func(p *pb.NodePool) { p.Config.MachineType = "g2-standard-4" }},
		"pd-ssd; disk size: 50 GiB":       {edit: func(p *pb.NodePool) { p.Config.DiskType, p.Config.DiskSizeGb = "pd-standard", 50 }},
		"accelerators: 4 nvidia-l4":       {edit: func(p *pb.NodePool) { p.Config.Accelerators[0].AcceleratorCount = 4 }},
		"workload metadata: GCE_METADATA": {edit: func(p *pb.NodePool) { p.Config.WorkloadMetadataConfig.Mode = pb.WorkloadMetadataConfig_GCE_METADATA }},
		"has failed: RUNNING_WITH_ERROR":  {edit: func(p *pb.NodePool) { p.Status = pb.NodePool_RUNNING_WITH_ERROR }},
		"spot: false instead of true":     {edit: func(p *pb.NodePool) { p.Config.Spot = false }, replaced: true},
		"service account: default":        {edit: func(p *pb.NodePool) { p.Config.ServiceAccount = "default" }, replaced: true},
		"has failed: out of addresses": {replaced: true, edit: func(p *pb.NodePool) {
			p.Status, p.Conditions = pb.NodePool_ERROR, []*pb.StatusCondition{{Message: "out of addresses"}}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			w, pool := newWorld(t), gpuPool()
			w.SetWorkloadIdentity(true)
			succeed(t, w.ensure(pool))
			before := w.NodePools()[0]
			w.EditNodePool(nameOf(pool), c.edit)
			w.wantDrift(pool, want)
			equal(t, "changes before the repair", w.changes(), 1)
			succeed(t, w.ensure(pool))
			if after := w.NodePools()[0]; !proto.Equal(before, after) {
				t.Errorf("got %v, want %v", after, before)
			}
			equal(t, "replaced", w.Calls("DeleteNodePool") > 0, c.replaced)
		})
	}
}

func TestAddedGPUsAreDrift(t *testing.T) {
	w := newWorld(t)
	succeed(t, w.ensure(cpuPool()))
	w.EditNodePool(nameOf(cpuPool()), func(p *pb.NodePool) {
		p.Config.Accelerators = []*pb.AcceleratorConfig{{AcceleratorType: "nvidia-tesla-t4", AcceleratorCount: 1}}
	})
	w.wantDrift(cpuPool(), "nvidia-tesla-t4")
	succeed(t, w.ensure(cpuPool()))
	w.wantNoDrift(cpuPool())
}

func TestARepairKeepsOtherLabels(t *testing.T) {
	w := newWorld(t)
	succeed(t, w.ensure(cpuPool()))
	w.EditNodePool(nameOf(cpuPool()), func(p *pb.NodePool) { p.Config.Labels = map[string]string{"team": "data"} })
	succeed(t, w.ensure(cpuPool()))
	equal(t, "team", w.NodePools()[0].Config.Labels["team"], "data")
}

func TestADeletedNodePoolIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	events := make(chan string, 3)
	w.OnNodePool(func(*pb.NodePool) { events <- "created" }, func(*pb.NodePool) { events <- "deleted" })
	succeed(t, w.ensure(cpuPool()))
	w.DeleteNodePool(nameOf(cpuPool()))
	w.wantDrift(cpuPool(), "is missing")
	succeed(t, w.ensure(cpuPool()))
	close(events)
	equal(t, "events", <-events+" "+<-events+" "+<-events, "created deleted created")
}

func TestMaxNodesChangesInPlace(t *testing.T) {
	w, pool := newWorld(t), cpuPool()
	succeed(t, w.ensure(pool))
	pool.GKE.MaxNodes = 50
	succeed(t, w.ensure(pool))
	equal(t, "most nodes", w.NodePools()[0].Autoscaling.TotalMaxNodeCount, 50)
	equal(t, "changes", w.changes(), 2)
}

func TestAPlanMakesOneCall(t *testing.T) {
	w, pools := newWorld(t), []*spec.Pool{cpuPool(), gpuPool(), {Name: "plain"}}
	host := w.host()
	_, err := host.Connect(t.Context())
	succeed(t, err)
	for range pools {
		problems, _ := w.drift(host, pools...)
		equal(t, "problems", len(problems), 2)
	}
	equal(t, "calls", w.Calls(), 1)

	succeed(t, host.Ensure(t.Context(), namespace, cluster, pools[0]))
	problems, _ := w.drift(host, pools...)
	equal(t, "problems after its own change", len(problems), 1)

	succeed(t, w.ensure(pools[1]))
	host.AgeReading()
	problems, _ = w.drift(host, pools...)
	equal(t, "problems in a later plan", len(problems), 0)
}

func TestAnOutageIsNoDrift(t *testing.T) {
	w := newWorld(t)
	w.RefuseNext("GetCluster", code.Code_INTERNAL, "Internal error encountered.")
	problems, err := w.drift(w.host(), cpuPool())
	wantError(t, err, "Internal error")
	equal(t, "problems", len(problems), 0)
}

func TestAutopilotRefusesOnlyNodePools(t *testing.T) {
	w := newWorld(t)
	w.SetAutopilot(true)
	spot := &spec.Pool{Name: "spot", GKE: &spec.GKEPool{Spot: true}}
	succeed(t, w.ensure(spot))
	w.wantNoDrift(spot)
	equal(t, "calls", w.Calls(), 0)
	wantError(t, w.ensure(cpuPool()), "Autopilot", "remove machine_type", `"cpu"`)
	succeed(t, w.host().Remove(t.Context(), "dask-", ""))
}

func TestOthersNodePoolsAreLeftAlone(t *testing.T) {
	w, name := newWorld(t), nameOf(cpuPool())
	w.AddNodePool(&pb.NodePool{Name: name, Config: &pb.NodeConfig{Labels: map[string]string{cloud.NodePoolLabel: name}}})
	wantError(t, w.ensure(cpuPool()), name, "not made by this provider")
	w.wantDrift(cpuPool(), "not made by this provider", "Apply cannot repair it")
	succeed(t, w.host().Remove(t.Context(), "", ""))
	equal(t, "changes", w.changes(), 0)
}

func TestRemoveTakesAPrefixAndSparesOne(t *testing.T) {
	w := newWorld(t)
	old, next, other := cpuPool(), poolOf("cpu", "n2-standard-8"), gpuPool()
	for _, pool := range []*spec.Pool{old, next, other} {
		succeed(t, w.ensure(pool))
	}
	succeed(t, w.host().Ensure(t.Context(), "elsewhere", cluster, old))
	elsewhere := old.NodePool("elsewhere", cluster)
	w.EditNodePool(nameOf(old), func(p *pb.NodePool) { p.Config.Labels, p.Config.Taints = nil, nil })

	succeed(t, w.host().Remove(t.Context(), spec.NodePoolPrefix(namespace, cluster, "cpu"), nameOf(next)))
	w.wantNodePools(nameOf(next), nameOf(other), elsewhere)
	succeed(t, w.host().Remove(t.Context(), spec.NodePoolPrefix(namespace, cluster, ""), ""))
	w.wantNodePools(elsewhere)
}
