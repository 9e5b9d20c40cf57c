//go:build linux

package yarn

import (
	"fmt"
	"html"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	confDir = "/etc/hadoop/conf"
	// hostDir is expanded by each daemon.
	hostDir         = dataDir + "/${lab.host}"
	nameNodePort    = "8020"
	nodeManagerPort = "8041"
)

const logSettings = `hadoop.root.logger=ERROR,console
log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
`

// properties are the contents of one of Hadoop's XML files.
type properties map[string]string

func (p properties) with(others ...properties) properties {
	merged := maps.Clone(p)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

func (p properties) xml() string {
	text := []byte("<?xml version=\"1.0\"?>\n<configuration>\n")
	for _, name := range slices.Sorted(maps.Keys(p)) {
		text = fmt.Appendf(text, "  <property>\n    <name>%s</name>\n    <value>%s</value>\n  </property>\n",
			name, html.EscapeString(p[name]))
	}
	return string(text) + "</configuration>\n"
}

func (s site) writeConfig() error {
	core, hdfs, yarn := coreSettings(), hdfsSettings(), yarnSettings()
	if s.secure {
		core = core.with(secureCoreSettings(), properties{"fs.defaultFS": "hdfs://" + nameService})
		hdfs = hdfs.with(secureHDFSSettings(), s.standbyHDFSSettings())
		yarn = yarn.with(secureYARNSettings(), s.standbyYARNSettings())
		// A master's first files take long to arrive through Kerberos and TLS in a cold JVM.
		yarn["yarn.am.liveness-monitor.expiry-interval-ms"] = "60000"
	} else {
		core["fs.defaultFS"] = "hdfs://" + s.active() + ":" + nameNodePort
		hdfs["dfs.namenode.http-address"] = s.active() + ":" + nameNode.httpPort
		yarn["yarn.resourcemanager.hostname"] = s.active()
	}
	return sandbox.WriteFiles(map[string]string{
		confDir + "/core-site.xml":          core.xml(),
		confDir + "/hdfs-site.xml":          hdfs.xml(),
		confDir + "/yarn-site.xml":          yarn.xml(),
		confDir + "/capacity-scheduler.xml": queueSettings().xml(),
		confDir + "/log4j.properties":       logSettings,
	})
}

func coreSettings() properties {
	return properties{
		"hadoop.tmp.dir":                    hostDir + "/${user.name}",
		"hadoop.security.group.mapping":     "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
		"ipc.client.connect.retry.interval": "300",
	}
}

func hdfsSettings() properties {
	return properties{
		"dfs.replication":                 "1",
		"dfs.permissions.enabled":         "true",
		"dfs.namenode.name.dir":           "file://" + hostDir + "/name",
		"dfs.datanode.data.dir":           "file://" + hostDir + "/data",
		"dfs.namenode.safemode.extension": "0",
	}
}

func yarnSettings() properties {
	const preemption = "yarn.resourcemanager.monitor.capacity.preemption."
	return properties{
		"yarn.application.classpath":                     confDir + "," + jarsMount + "/*",
		"yarn.am.liveness-monitor.expiry-interval-ms":    "20000",
		"yarn.resourcemanager.connect.retry-interval.ms": "500",
		"yarn.node-labels.enabled":                       "true",
		"yarn.node-labels.fs-store.root-dir":             "file://" + sharedDir + "/labels",

		"yarn.resourcemanager.scheduler.monitor.enable": "true",
		preemption + "monitoring_interval":              "1000",
		preemption + "max_wait_before_kill":             "3000",
		preemption + "total_preemption_per_round":       "1",
		preemption + "natural_termination_factor":       "1",

		"yarn.scheduler.minimum-allocation-mb":     "256",
		"yarn.scheduler.maximum-allocation-mb":     "16384",
		"yarn.scheduler.maximum-allocation-vcores": "40",

		"yarn.nodemanager.address":             "0.0.0.0:" + nodeManagerPort,
		"yarn.nodemanager.resource.memory-mb":  "${lab.memory.${lab.host}}",
		"lab.memory.node1":                     "131072",
		"lab.memory.node2":                     "16384",
		"yarn.nodemanager.resource.cpu-vcores": fmt.Sprint(sandbox.NodeCores),
		"yarn.nodemanager.pmem-check-enabled":  "true",
		"yarn.nodemanager.vmem-check-enabled":  "false",
		"yarn.nodemanager.local-dirs":          hostDir + "/local",
		"yarn.nodemanager.log-dirs":            hostDir + "/logs",
		"yarn.nodemanager.env-whitelist":       "JAVA_HOME,HADOOP_CONF_DIR,HADOOP_HOME,PATH,LANG,TZ,LAB_PYTHON",

		// Otherwise memory is left to cgroups, which these NodeManagers do not use.
		"yarn.nodemanager.resource.memory.enforced": "false",

		// The machine's disk may well be nearly full.
		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
	}
}
