package gketest

import (
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

func newCluster(caCertificate string) *containerpb.Cluster {
	cluster := &containerpb.Cluster{
		Name:       Cluster,
		Location:   Location,
		Locations:  []string{Location + "-b", Location + "-c", Location + "-d"},
		Status:     containerpb.Cluster_RUNNING,
		MasterAuth: &containerpb.MasterAuth{ClusterCaCertificate: caCertificate},
	}
	cluster.NodePools = []*containerpb.NodePool{withDefaults(cluster, &containerpb.NodePool{Name: "default-pool"})}
	return cluster
}

func (s *Server) getCluster(path string, _ []byte) (proto.Message, *refusal) {
	if s.cluster == nil || path != clusterPath {
		return nil, notFound(path)
	}
	return s.cluster, nil
}

// EditCluster changes what the API says of the cluster.
func (s *Server) EditCluster(edit func(*containerpb.Cluster)) {
	s.locked(func() { edit(s.cluster) })
}

// DeleteCluster makes the API answer that there is no such cluster, until restore is called.
func (s *Server) DeleteCluster() (restore func()) {
	var cluster *containerpb.Cluster
	s.locked(func() { cluster, s.cluster = s.cluster, nil })
	return func() { s.locked(func() { s.cluster = cluster }) }
}

// SetAutopilot also makes the API refuse all changes to node pools.
func (s *Server) SetAutopilot(on bool) {
	s.EditCluster(func(c *containerpb.Cluster) { c.Autopilot = &containerpb.Autopilot{Enabled: on} })
}

// SetPrivateNodes sets the cluster's default.
func (s *Server) SetPrivateNodes(on bool) {
	s.EditCluster(func(c *containerpb.Cluster) {
		c.NetworkConfig = &containerpb.NetworkConfig{DefaultEnablePrivateNodes: &on}
	})
}

// SetWorkloadIdentity gives the cluster a workload pool, or takes it away.
func (s *Server) SetWorkloadIdentity(on bool) {
	s.EditCluster(func(c *containerpb.Cluster) {
		c.WorkloadIdentityConfig = nil
		if on {
			c.WorkloadIdentityConfig = &containerpb.WorkloadIdentityConfig{WorkloadPool: Project + ".svc.id.goog"}
		}
	})
}
