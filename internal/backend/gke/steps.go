package gke

import (
	"context"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"
)

// step is one operation on the cluster or, without start, a wait for someone else's.
type step struct {
	// action is what errors and the log call it. It also tells steps apart.
	action string
	start  func(context.Context) (*containerpb.Operation, error)
}

// doneSteps holds the actions whose operations have succeeded.
type doneSteps map[string]bool

func waitFor(nodePool *containerpb.NodePool) *step {
	return &step{action: fmt.Sprintf("waiting for the GKE node pool %s, which is %s", nodePool.GetName(), nodePool.GetStatus())}
}

func (h *Host) creation(nodePool *containerpb.NodePool) *step {
	return &step{"creating the GKE node pool " + nodePool.GetName(), func(ctx context.Context) (*containerpb.Operation, error) {
		return h.api.CreateNodePool(ctx, &containerpb.CreateNodePoolRequest{Parent: h.config.clusterPath(), NodePool: nodePool})
	}}
}

func (h *Host) deletion(name string) *step {
	return &step{"deleting the GKE node pool " + name, func(ctx context.Context) (*containerpb.Operation, error) {
		return h.api.DeleteNodePool(ctx, &containerpb.DeleteNodePoolRequest{Name: h.config.nodePoolPath(name)})
	}}
}

func (h *Host) update(name, action string, request *containerpb.UpdateNodePoolRequest) *step {
	request.Name = h.config.nodePoolPath(name)
	return &step{action, func(ctx context.Context) (*containerpb.Operation, error) {
		return h.api.UpdateNodePool(ctx, request)
	}}
}

func (h *Host) mending(name string, d difference) *step {
	action := fmt.Sprintf("updating the GKE node pool %s (%s)", name, d)
	if d.update != nil {
		return h.update(name, action, d.update)
	}
	return &step{action, func(ctx context.Context) (*containerpb.Operation, error) {
		return h.api.SetNodePoolAutoscaling(ctx, &containerpb.SetNodePoolAutoscalingRequest{
			Name: h.config.nodePoolPath(name), Autoscaling: d.autoscaling,
		})
	}}
}
