//go:build linux

package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// daemon is one of Hadoop's servers.
type daemon struct {
	name, user, class string
	httpPort          string
}

var (
	nameNode        = daemon{"namenode", hdfsUser, "hdfs.server.namenode.NameNode", "9870"}
	dataNode        = daemon{"datanode", hdfsUser, "hdfs.server.datanode.DataNode", "9864"}
	resourceManager = daemon{"resourcemanager", yarnUser, "yarn.server.resourcemanager.ResourceManager", "8088"}
	nodeManager     = daemon{"nodemanager", yarnUser, "yarn.server.nodemanager.NodeManager", "8042"}
)

const (
	pagesDir        = "/opt/hadoop/pages"
	daemonClassPath = confDir + ":" + pagesDir + ":" + jarsMount + "/*"
)

// daemonEnvironment is also where containers get these variables from.
const daemonEnvironment = "export LANG=C.UTF-8 JAVA_HOME=" + install.JavaHome + " HADOOP_CONF_DIR=" + confDir +
	" HADOOP_HOME=/opt/hadoop LAB_PYTHON=" + install.DaskPython + " PATH=$PATH:" + binDir + "\n"

// on names the daemon's log.
func (d daemon) on(host string) string { return d.name + "-" + host }

func (d daemon) script(host, arguments string) string {
	return daemonEnvironment + onHost(host, d.user, fmt.Sprintf(
		`%s -Dhadoop.root.logger=INFO,console -Dlab.host=%s -Djava.io.tmpdir=%s/%[2]s -cp "%[4]s" org.apache.hadoop.%s %s`,
		java, host, dataDir, daemonClassPath, d.class, arguments))
}

func (d daemon) start(box *sandbox.Sandbox, hosts ...string) error {
	for _, host := range hosts {
		if err := box.StartScript(d.on(host), d.script(host, "")); err != nil {
			return err
		}
	}
	return nil
}

// startDaemons does not wait for them: each keeps trying those that it needs.
func (s site) startDaemons(ctx context.Context, box *sandbox.Sandbox) error {
	// HDFS's servers demand web pages, which its jar lacks.
	err := sandbox.WriteFiles(map[string]string{
		pagesDir + "/webapps/hdfs/index.html":     "NameNode\n",
		pagesDir + "/webapps/datanode/index.html": "DataNode\n",
		pagesDir + "/webapps/static/hadoop.css":   "",
	})
	if err != nil {
		return err
	}
	if err := resourceManager.start(box, s.masters...); err != nil {
		return err
	}
	if err := sandbox.Do(ctx, "sh", "-ec", nameNode.script(s.active(), "-format -nonInteractive")); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return errors.Join(nameNode.start(box, s.masters...), dataNode.start(box, dataHost), nodeManager.start(box, workers...))
}
