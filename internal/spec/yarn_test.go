package spec

import "testing"

func TestOnlyWhatChangesAContainerReplacesAnApplication(t *testing.T) {
	const application, head, replicas = "8c5172665c550a7b", "3f3204d902849670", "b375136a8b38bf22"
	for name, tc := range map[string]struct {
		change                     func(*Cluster, *Pool)
		resubmits, restarts, rolls bool
	}{
		"nothing": {change: func(*Cluster, *Pool) {}},
		"respelled values": {change: func(c *Cluster, p *Pool) {
			c.YARN.HeadMemory, c.YARN.Queue, p.YARN.NodeLabel = "4096 mi", " research", "big\r\n"
		}},
		"the same file, moved":      {change: func(c *Cluster, _ *Pool) { c.YARN.Environment = "/elsewhere/environment.tar.gz" }},
		"a file's content":          {change: func(c *Cluster, _ *Pool) { c.FilesDigest = "other" }, resubmits: true, restarts: true},
		"the queue":                 {change: func(c *Cluster, _ *Pool) { c.YARN.Queue = "other" }, resubmits: true, restarts: true},
		"the cluster's interpreter": {change: func(c *Cluster, _ *Pool) { c.Python = "python3.13" }, restarts: true},
		"a pool's label":            {change: func(_ *Cluster, p *Pool) { p.YARN = nil }, rolls: true},
	} {
		cluster, pool := storedOn(t, "yarn")
		tc.change(cluster, pool)
		if (cluster.ApplicationRevision() != application) != tc.resubmits || (cluster.Revision() != head) != tc.restarts || (pool.Revision(cluster) != replicas) != tc.rolls {
			t.Errorf("%s: the revisions are %s %s %s", name, cluster.ApplicationRevision(), cluster.Revision(), pool.Revision(cluster))
		}
	}
}

func TestYARNFaultsNameTheAttributeAndTheMend(t *testing.T) {
	for want, change := range map[string]func(*YARNCluster){
		`yarn.environment: "env.tar.zst" is not an archive that YARN unpacks`: func(y *YARNCluster) { y.Environment = "env.tar.zst" },
		`set python to its interpreter`:                                       func(y *YARNCluster) { y.Environment = "conda:///opt/env" },
		`"hdfs://other/env.zip" names a host`:                                 func(y *YARNCluster) { y.Environment = "hdfs://other/env.zip" },
		`yarn.files: "$(id)" cannot be a name in a container`:                 func(y *YARNCluster) { y.Files["$(id)"] = "a" },
		`a container has its own "container_tokens"`:                          func(y *YARNCluster) { y.Files["container_tokens"] = "a" },
		`a container has its own "environment"`:                               func(y *YARNCluster) { y.Environment, y.Archives["environment"] = "", "a.zip" },
		`yarn.archives: two files are named "model"`:                          func(y *YARNCluster) { y.Files["model"] = "a" },
		`yarn.files: a path is empty`:                                         func(y *YARNCluster) { y.Files["a"] = " " },
		`yarn.node_label: "a||b" is not a node label`:                         func(y *YARNCluster) { y.NodeLabel = "a||b" },
		`yarn.port_range: a head listens on 2 ports`:                          func(y *YARNCluster) { y.PortRange = "9000-9000" },
	} {
		cluster, _ := storedOn(t, "yarn")
		change(cluster.YARN)
		_, err := Encode(cluster)
		wantError(t, err, want)
	}
}
