//go:build linux

// Package yarn is a lab with a real Hadoop: HDFS and YARN.
//
// The command runs as root on the sandbox's own node, "lab". master1 has the NameNode and
// the ResourceManager, node1 and node2 a NodeManager each, and node1 the DataNode. Each host
// has its own name and network; all share files and processes. Containers run as "yarn".
//
// The Hadoop users are alice, whom the command acts as, and bob. The queues are "default",
// "small", which holds 8 GiB, "spare", which others preempt, and "closed". node2 has 16 GiB
// and the exclusive label "big".
//
// The command has hadoop, hdfs and yarn on its PATH, and is given:
//
//	LAB_RESOURCE_MANAGER  the ResourceManagers' web addresses, with commas between
//	LAB_WEBHDFS           the NameNodes'
//	LAB_PYTHON            an interpreter with Dask
//	LAB_BARE_PYTHON       one without Dask
//	LAB_OLDER_DASK        a folder with an earlier Dask
//	HADOOP_CONF_DIR, JAVA_HOME, and without Kerberos HADOOP_USER_NAME
//
// LAB_YARN=secure adds Kerberos, HTTPS and log aggregation, and makes master1 the standby of master2.
// "lab-failover hdfs" and "lab-failover yarn" swap the two. HDFS's delegation tokens must be renewed
// each minute, and last LAB_TOKEN_LIFETIME milliseconds if that is set. The command is also given:
//
//	LAB_PRINCIPAL  alice's principal
//	LAB_KEYTAB     her keytab
//	KRB5CCNAME     her ticket
//	SSL_CERT_FILE  the authority behind the web servers' certificate
//	KRB5_CONFIG
//
// The daemons' logs are in /var/log/lab, and the containers' in /var/lib/hadoop/HOST/logs.
package yarn

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	hadoopVersion = "3.4.2"
	jarsMount     = "/opt/hadoop/lib"
	// dataDir has a folder for each host.
	dataDir = "/var/lib/hadoop"
	// sharedDir is what all masters read and write.
	sharedDir = dataDir + "/shared"
)

var (
	debianPackages = []string{"curl", "iproute2"}
	hadoopModules  = []string{
		"common", "hdfs", "hdfs-client", "yarn-client",
		"yarn-server-resourcemanager", "yarn-server-nodemanager", "yarn-server-timelineservice",
	}
)

// Lab names the installed folders.
type Lab struct {
	Jars    string
	Python  string
	StandIn string
}

// Install implements sandbox.Lab.
func (l *Lab) Install(ctx context.Context, cache *install.Cache) error {
	site, err := chosenSite()
	if err != nil {
		return err
	}
	if err := cache.Debian(ctx, debianPackages...); err != nil {
		return err
	}
	var artifacts []string
	for _, module := range hadoopModules {
		artifacts = append(artifacts, "org.apache.hadoop:hadoop-"+module+":"+hadoopVersion)
	}
	if l.Jars, err = cache.Maven(ctx, "hadoop", artifacts...); err != nil {
		return err
	}
	if site.secure {
		if err := l.installSecurity(ctx, cache); err != nil {
			return err
		}
	}
	l.Python, err = cache.Python(ctx)
	return err
}

// Start implements sandbox.Lab.
func (l *Lab) Start(ctx context.Context, box *sandbox.Sandbox) error {
	site, err := chosenSite()
	if err != nil {
		return err
	}
	err = errors.Join(
		sandbox.MountPython(l.Python),
		sandbox.MountReadOnly(l.Jars, jarsMount),
		box.MountDisk(dataDir),
		addUsers(ctx),
		addHosts(ctx, site.hosts()),
		writeCommands(),
		site.writeConfig(),
	)
	if err != nil {
		return err
	}
	if site.secure {
		err = l.startSecurity(ctx, box, site.hosts())
	} else {
		err = os.Setenv("HADOOP_USER_NAME", testUser)
	}
	if err != nil {
		return err
	}
	if err := site.startDaemons(ctx, box); err != nil {
		return err
	}
	if err := site.prepareYARN(ctx); err != nil {
		return err
	}
	if err := site.prepareHDFS(ctx); err != nil {
		return err
	}
	return sandbox.Export(map[string]string{
		"PATH":                 binDir + ":" + os.Getenv("PATH"),
		"JAVA_HOME":            install.JavaHome,
		"HADOOP_CONF_DIR":      confDir,
		"LAB_RESOURCE_MANAGER": strings.Join(site.urls(resourceManager), ","),
		"LAB_WEBHDFS":          strings.Join(site.urls(nameNode), ","),
	})
}
