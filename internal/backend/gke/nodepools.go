package gke

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Ensure implements cloud.NodePools.
func (h *Host) Ensure(ctx context.Context, namespace, cluster string, pool *spec.Pool) error {
	name := pool.NodePool(namespace, cluster)
	if name == "" {
		return nil
	}
	return h.converge(ctx, func(state *containerpb.Cluster, done doneSteps) (*step, error) {
		if state.GetAutopilot().GetEnabled() {
			return nil, fmt.Errorf("the GKE cluster %q is an Autopilot cluster, which chooses its own nodes; remove machine_type "+
				"and the other node settings from the gke of pool %q (spot and accelerator work without them)", state.GetName(), pool.Name)
		}
		return h.nextRepair(findNodePool(state, name), wantedNodePool(state, name, pool), done)
	})
}

// nextRepair is the least disruptive step that brings got nearer to want, or nil if it is there.
func (h *Host) nextRepair(got, want *containerpb.NodePool, done doneSteps) (*step, error) {
	name, create := want.GetName(), h.creation(want)
	switch {
	case got == nil:
		return create, nil
	case !isOurs(got):
		return nil, fmt.Errorf("the GKE node pool %s %s; %s", name, notOurs, notOursMend)
	case got.GetStatus() == containerpb.NodePool_PROVISIONING || got.GetStatus() == containerpb.NodePool_STOPPING:
		return waitFor(got), nil
	}

	found := differences(got, want)
	if len(found) == 0 && failure(got) == "" {
		return nil, nil
	}
	if got.GetStatus() == containerpb.NodePool_RECONCILING {
		return waitFor(got), nil
	}
	if got.GetStatus() != containerpb.NodePool_ERROR && !slices.ContainsFunc(found, difference.needsReplacement) {
		if len(found) > 0 {
			return h.mending(name, found[0]), nil
		}
		// It may hold working replicas, and GKE says that any update can clear the error.
		retry := h.update(name, "updating the failed GKE node pool "+name, labelsUpdate(got))
		if !done[retry.action] && !done[create.action] {
			return retry, nil
		}
	}
	if done[create.action] {
		return nil, fmt.Errorf("the new GKE node pool %s %s", name, fault(got, want))
	}
	return h.deletion(name), nil
}

// Drift implements cloud.NodePools. Calls that follow each other closely share one reading.
func (h *Host) Drift(ctx context.Context, namespace, cluster string, pools []*spec.Pool) ([]spec.Problem, error) {
	if !slices.ContainsFunc(pools, func(pool *spec.Pool) bool { return pool.NodePool(namespace, cluster) != "" }) {
		return nil, nil
	}
	state, err := h.cluster(ctx, planAge)
	if err != nil {
		return nil, err
	}
	var problems []spec.Problem
	for _, pool := range pools {
		name := pool.NodePool(namespace, cluster)
		if name == "" {
			continue
		}
		got := findNodePool(state, name)
		if fault := fault(got, wantedNodePool(state, name, pool)); fault != "" {
			problem := spec.Problem{Code: spec.NodePoolChanged, Pool: pool.Name, Message: "The GKE node pool " + name + " " + fault}
			if fault == notOurs {
				problem.Mend = "Apply cannot repair it: " + notOursMend + "."
			}
			problems = append(problems, problem.Rated(spec.Failure))
		}
	}
	return problems, nil
}

// Remove implements cloud.NodePools.
func (h *Host) Remove(ctx context.Context, prefix, keep string) error {
	return h.converge(ctx, func(state *containerpb.Cluster, _ doneSteps) (*step, error) {
		for _, nodePool := range state.GetNodePools() {
			name := nodePool.GetName()
			switch {
			case name == keep || !strings.HasPrefix(name, prefix) || !isOurs(nodePool):
			case nodePool.GetStatus() == containerpb.NodePool_STOPPING:
				return waitFor(nodePool), nil
			default:
				return h.deletion(name), nil
			}
		}
		return nil, nil
	})
}

const (
	notOurs     = "was not made by this provider"
	notOursMend = "delete that node pool, or rename the pool"
)

// fault completes "the node pool ...", or is empty if all is well.
func fault(got, want *containerpb.NodePool) string {
	switch {
	case got == nil:
		return "is missing"
	case !isOurs(got):
		return notOurs
	case got.GetStatus() == containerpb.NodePool_STOPPING:
		return "is being deleted"
	case failure(got) != "":
		return "has failed: " + failure(got)
	}
	var changes []string
	for _, d := range differences(got, want) {
		changes = append(changes, d.String())
	}
	if len(changes) == 0 {
		return ""
	}
	return "differs from the pool's settings (" + strings.Join(changes, "; ") + ")"
}

// failure is why a node pool has failed, in GKE's words, or empty if it has not.
func failure(nodePool *containerpb.NodePool) string {
	status := nodePool.GetStatus()
	if status != containerpb.NodePool_ERROR && status != containerpb.NodePool_RUNNING_WITH_ERROR {
		return ""
	}
	var causes []string
	for _, condition := range nodePool.GetConditions() {
		causes = append(causes, condition.GetMessage())
	}
	return cmp.Or(strings.Join(causes, "; "), nodePool.GetStatusMessage(), status.String()) //nolint:staticcheck // Still filled in.
}

func findNodePool(cluster *containerpb.Cluster, name string) *containerpb.NodePool {
	for _, nodePool := range cluster.GetNodePools() {
		if nodePool.GetName() == name {
			return nodePool
		}
	}
	return nil
}
