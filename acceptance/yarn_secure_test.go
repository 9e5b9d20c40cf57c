//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// secureLab has Kerberos, HTTPS, encrypted RPC and standby servers, and returns how long its HDFS tokens last.
func secureLab(t *testing.T) (*lab, *yarnBackend, time.Duration) {
	milliseconds, _ := strconv.Atoi(os.Getenv("LAB_TOKEN_LIFETIME"))
	if os.Getenv("LAB_KEYTAB") == "" || milliseconds == 0 {
		t.Skip("this needs the yarn lab with LAB_YARN=secure and LAB_TOKEN_LIFETIME")
	}
	l, b := yarnLab(t)
	return l, b, time.Duration(milliseconds) * time.Millisecond
}

func TestKerberosWithAKeytabAClusterOutlivesFailoversAndItsToken(t *testing.T) {
	l, b, lifetime := secureLab(t)
	keytab := os.Getenv("LAB_KEYTAB")
	b.settings = fmt.Sprintf("resource_manager = %q\nwebhdfs = %q\nkeytab = %q", os.Getenv("LAB_RESOURCE_MANAGER"), os.Getenv("LAB_WEBHDFS"), keytab)
	head := cluster(fmt.Sprintf("yarn = { keytab = %q }", keytab))
	terraform := l.cli(head, pool("cpu", "replicas = 1"))
	terraform.env = []string{"KRB5CCNAME=/nonexistent", "HADOOP_CONF_DIR="}
	terraform.apply()
	expired := time.Now().Add(lifetime)
	c := l.client()
	c.scatterEverywhere()
	c.expect(`c.submit(os.path.exists, "daskd.keytab").result()`, "false")

	terraform.write(cluster(`yarn = { keytab = "/etc/hosts" }`), pool("cpu", "replicas = 1"))
	matches(t, "an apply with a wrong keytab", terraform.exits(1, "apply -auto-approve"), "nothing was changed.*is not a keytab")
	terraform.write(head, pool("cpu", "replicas = 1"))

	b.run("lab-failover", "yarn")
	b.run("lab-failover", "hdfs")
	terraform.exits(0, "plan -detailed-exitcode")

	time.Sleep(time.Until(expired))
	terraform.write(head, pool("cpu", "replicas = 2"))
	terraform.apply()
	equal(t, "workers", l.status().Workers, 2)
	c.expectScatteredData()
	equal(t, "incidents", l.status().Incidents, nil)
	terraform.destroy()
}

func TestKerberosWithATicketTheTokensEndIsDriftAheadOfTime(t *testing.T) {
	l, b, _ := secureLab(t)
	terraform := l.cli(cluster(""), pool("cpu", "replicas = 1"))
	terraform.env = []string{"KRB5CCNAME=/nonexistent"}
	matches(t, "an apply with no ticket", terraform.exits(1, "apply -auto-approve"), "no Kerberos ticket in /nonexistent; run kinit")
	terraform.env = nil
	terraform.apply()
	l.client().expect("c.submit(abs, -1).result()", "1")

	b.SignalReplica(clusterName, b.Replicas(clusterName)[0], syscall.SIGKILL)
	l.awaitIncident("replica_lost.*signal 9")
	matches(t, "the problem", l.awaitProblem(spec.HeadOutdated), "HDFS token of application_.* ends at .*set the cluster's yarn.keytab")
	terraform.exits(2, "plan -detailed-exitcode")
	matches(t, "the problem", l.awaitProblem(spec.HeadDead), "HDFS token of application_.* ended at")
	terraform.apply()
	l.client().expect("c.submit(abs, -2).result()", "2")
	terraform.destroy()
}
