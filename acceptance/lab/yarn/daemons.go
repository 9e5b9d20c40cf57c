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
	name, user, class   string
	httpPort, httpsPort string
	// admin is the command that makes it active or standby.
	admin string
}

var (
	nameNode        = daemon{"namenode", hdfsUser, "hdfs.server.namenode.NameNode", "9870", "9871", "hdfs haadmin"}
	dataNode        = daemon{"datanode", hdfsUser, "hdfs.server.datanode.DataNode", "9864", "9865", ""}
	resourceManager = daemon{"resourcemanager", yarnUser, "yarn.server.resourcemanager.ResourceManager", "8088", "8090", "yarn rmadmin"}
	nodeManager     = daemon{"nodemanager", yarnUser, "yarn.server.nodemanager.NodeManager", "8042", "8044", ""}
)

const (
	pagesDir        = "/opt/hadoop/pages"
	daemonClassPath = confDir + ":" + pagesDir + ":" + standInMount + ":" + jarsMount + "/*"
)

// daemonEnvironment is also where containers get these variables from.
const daemonEnvironment = "export LANG=C.UTF-8 JAVA_HOME=" + install.JavaHome + " HADOOP_CONF_DIR=" + confDir +
	" HADOOP_HOME=/opt/hadoop LAB_PYTHON=" + install.DaskPython + "\n"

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
	if err := s.formatHDFS(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return errors.Join(nameNode.start(box, s.masters...), dataNode.start(box, dataHost), nodeManager.start(box, workers...))
}

func (s site) formatHDFS(ctx context.Context) error {
	if err := sandbox.Do(ctx, "sh", "-ec", nameNode.script(s.active(), "-format -nonInteractive")); err != nil {
		return err
	}
	for _, standby := range s.masters[:len(s.masters)-1] {
		if err := sandbox.Do(ctx, "cp", "-a", dataDir+"/"+s.active()+"/name", dataDir+"/"+standby); err != nil {
			return err
		}
	}
	return nil
}
