package gketest

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/proto"
)

// NodePools returns copies of the node pools, apart from "default-pool".
func (s *Server) NodePools() (pools []*containerpb.NodePool) {
	s.locked(func() {
		for _, pool := range s.cluster.GetNodePools() {
			if pool.Name != "default-pool" {
				pools = append(pools, proto.CloneOf(pool))
			}
		}
	})
	return pools
}

// AddNodePool adds someone else's node pool at once, with GKE's defaults and no callback.
func (s *Server) AddNodePool(pool *containerpb.NodePool) {
	s.EditCluster(func(c *containerpb.Cluster) { c.NodePools = append(c.NodePools, withDefaults(c, proto.CloneOf(pool))) })
}

// EditNodePool changes a node pool at once. It panics if there is none of that name.
func (s *Server) EditNodePool(name string, edit func(*containerpb.NodePool)) {
	s.locked(func() { edit(s.mustFind(name)) })
}

// DeleteNodePool removes a node pool at once, with the callback. It panics if there is none of that name.
func (s *Server) DeleteNodePool(name string) {
	var deletion change
	s.locked(func() { deletion = s.deletion(s.mustFind(name)) })
	s.succeed(deletion)
}

// OnNodePool sets callbacks, either of which may be nil. They run on another
// goroutine just before an operation is reported done, and may call the server.
func (s *Server) OnNodePool(created, deleted func(*containerpb.NodePool)) {
	s.locked(func() { s.onCreated, s.onDeleted = created, deleted })
}

func (s *Server) find(name string) *containerpb.NodePool {
	for _, pool := range s.cluster.GetNodePools() {
		if pool.Name == name {
			return pool
		}
	}
	return nil
}

func (s *Server) mustFind(name string) *containerpb.NodePool {
	pool := s.find(name)
	if pool == nil {
		panic("gketest: there is no node pool " + name)
	}
	return pool
}

// target is the node pool that a change names, if the change may start.
func (s *Server) target(path string) (*containerpb.NodePool, *refusal) {
	if refused := s.admitChange(path); refused != nil {
		return nil, refused
	}
	pool := s.find(strings.TrimPrefix(path, clusterPath+"/nodePools/"))
	if pool == nil {
		return nil, notFound(path)
	}
	return pool, nil
}

func (s *Server) createNodePool(path string, body []byte) (proto.Message, *refusal) {
	var request containerpb.CreateNodePoolRequest
	if refused := cmp.Or(s.admitChange(path), decode(body, &request)); refused != nil {
		return nil, refused
	}
	if refused := checkNodePool(s.cluster, request.NodePool); refused != nil {
		return nil, refused
	}
	if s.find(request.NodePool.Name) != nil {
		return nil, refuse(code.Code_ALREADY_EXISTS, "Already exists: %s/%s.", path, request.NodePool.Name)
	}
	pool := withDefaults(s.cluster, request.NodePool)
	s.cluster.NodePools = append(s.cluster.NodePools, pool)
	return s.start(change{
		kind: containerpb.Operation_CREATE_NODE_POOL, pool: pool, during: containerpb.NodePool_PROVISIONING, notify: s.onCreated,
	}), nil
}

func (s *Server) deleteNodePool(path string, _ []byte) (proto.Message, *refusal) {
	pool, refused := s.target(path)
	if refused != nil {
		return nil, refused
	}
	return s.start(s.deletion(pool)), nil
}

func (s *Server) deletion(pool *containerpb.NodePool) change {
	cluster := s.cluster
	return change{
		kind: containerpb.Operation_DELETE_NODE_POOL, pool: pool, during: containerpb.NodePool_STOPPING, notify: s.onDeleted,
		apply: func() {
			cluster.NodePools = slices.DeleteFunc(cluster.NodePools, func(other *containerpb.NodePool) bool { return other == pool })
		},
	}
}

func (s *Server) setNodePoolAutoscaling(path string, body []byte) (proto.Message, *refusal) {
	path, known := strings.CutSuffix(path, ":setAutoscaling")
	if !known {
		return nil, notFound(path)
	}
	var request containerpb.SetNodePoolAutoscalingRequest
	pool, refused := s.target(path)
	if refused := cmp.Or(refused, decode(body, &request)); refused != nil {
		return nil, refused
	}
	if refused := checkAutoscaling(request.Autoscaling); refused != nil {
		return nil, refused
	}
	return s.start(change{
		kind: containerpb.Operation_UPDATE_CLUSTER, pool: pool, during: containerpb.NodePool_RECONCILING,
		apply: func() { pool.Autoscaling = request.Autoscaling },
	}), nil
}

func (s *Server) updateNodePool(path string, body []byte) (proto.Message, *refusal) {
	var request containerpb.UpdateNodePoolRequest
	pool, refused := s.target(path)
	if refused := cmp.Or(refused, decode(body, &request)); refused != nil {
		return nil, refused
	}
	cluster := s.cluster
	return s.start(change{
		kind: containerpb.Operation_UPGRADE_NODES, pool: pool, during: containerpb.NodePool_RECONCILING,
		apply: func() { withDefaults(cluster, updated(pool, &request)) },
	}), nil
}

func updated(pool *containerpb.NodePool, request *containerpb.UpdateNodePoolRequest) *containerpb.NodePool {
	config := pool.Config
	config.MachineType = cmp.Or(request.MachineType, config.MachineType)
	config.DiskType = cmp.Or(request.DiskType, config.DiskType)
	config.DiskSizeGb = cmp.Or(int32(request.DiskSizeGb), config.DiskSizeGb)
	config.WorkloadMetadataConfig = cmp.Or(request.WorkloadMetadataConfig, config.WorkloadMetadataConfig)
	if len(request.Locations) > 0 {
		pool.Locations = request.Locations
	}
	if len(request.Accelerators) > 0 {
		config.Accelerators = request.Accelerators
	}
	if request.Labels != nil {
		config.Labels = request.Labels.Labels
	}
	if request.Taints != nil {
		config.Taints = request.Taints.Taints
	}
	return pool
}
