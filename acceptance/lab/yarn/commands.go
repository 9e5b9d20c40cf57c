//go:build linux

package yarn

import (
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	binDir = "/opt/hadoop/bin"

	// java starts fast, idles cheaply, and writes nothing to the machine's /tmp.
	java = install.JavaHome + "/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms64m -Xmx512m" +
		" -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote" +
		// Java fails to read the sandbox's cgroups.
		" -XX:-UseContainerSupport" +
		" -Djava.net.preferIPv4Stack=true --add-opens=java.base/java.lang=ALL-UNNAMED"
)

// launcher stands in for Hadoop's scripts, which its Maven artifacts lack.
const launcher = `#!/bin/sh
classes="${HADOOP_CONF_DIR:-` + confDir + `}:` + jarsMount + `/*"
command="${0##*/} $1"
case $command in
*" classpath") echo "$classes"; exit ;;
*" version") main=util.VersionInfo ;;
"hadoop fs" | "hdfs dfs") main=fs.FsShell ;;
"hdfs dfsadmin") main=hdfs.tools.DFSAdmin ;;
"hdfs haadmin") main=hdfs.tools.DFSHAAdmin ;;
"yarn application" | "yarn applicationattempt" | "yarn container") main=yarn.client.cli.ApplicationCLI; set -- "$1" "$@" ;;
"yarn logs") main=yarn.client.cli.LogsCLI ;;
"yarn node") main=yarn.client.cli.NodeCLI ;;
"yarn queue") main=yarn.client.cli.QueueCLI ;;
"yarn rmadmin") main=yarn.client.cli.RMAdminCLI ;;
*) echo "The lab has no $command." >&2; exit 2 ;;
esac
shift
exec ` + java + ` -cp "$classes" "org.apache.hadoop.$main" "$@"
`

func writeCommands() error {
	for _, name := range []string{"hadoop", "hdfs", "yarn"} {
		if err := writeCommand(name, launcher); err != nil {
			return err
		}
	}
	return nil
}

func writeCommand(name, script string) error {
	path := filepath.Join(binDir, name)
	if err := sandbox.WriteFiles(map[string]string{path: script}); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}
