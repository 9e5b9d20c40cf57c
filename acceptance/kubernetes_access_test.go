//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
)

func (b *kubernetesBackend) may(account, action string) bool {
	args := append([]string{"auth", "can-i", "--namespace=" + b.namespace, "--as=system:serviceaccount:" + b.namespace + ":" + account}, strings.Fields(action)...)
	return exec.Command("kubectl", args...).Run() == nil
}

func TestKubernetesTheTunnelCarriesActorsAndRefusesDirectRoutesAtOnce(t *testing.T) {
	l, _ := kubernetesLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		c := l.client()
		c.expect(`class Counter:
    n = 0
    def add(self):
        self.n += 1
        return self.n
counter = c.submit(Counter, actor=True).result()
[counter.add().result(), counter.add().result(), counter.n]`, "[1, 2, 2]")
		c.expect("blob = os.urandom(100_000_000)\nc.scatter(blob, hash=False).result() == blob", "true")
		c.expect("c.gather(c.submit(abs, -1), direct=True)", "1")
		c.raises("c.scatter(1, direct=True)", "needs a direct route to the worker.*Leave out direct=True")
		c.expect("c.submit(abs, -2).result()", "2")
	}))
}

func TestKubernetesApplyWaitsForAnOutsideAddressAndWorkersKeepTheInnerOne(t *testing.T) {
	l, b := kubernetesLab(t)
	node := os.Getenv("LAB_NODE_ADDRESS")
	// kube-proxy answers for an unused address on the node's own subnet.
	subnet := node[:strings.LastIndex(node, ".")]
	exposed := func(settings string) *step {
		return l.step(cluster(onHead(settings)), pool("cpu", "replicas = 1"), allDataSources("cpu"))
	}
	connects := func(state *terraform.State) error {
		file := filepath.Join(t.TempDir(), "cluster.yaml")
		check(os.WriteFile(file, []byte(state.RootModule().Resources["data.dask_credentials.main"].Primary.Attributes["config"]), 0o600))
		c := l.clientWith("DASK_CONFIG=" + file)
		equal(t, "the Client's address", c.text("c.scheduler.address"), state.RootModule().Resources["data.dask_cluster.main"].Primary.Attributes["address"])
		equal(t, "the workers' address", c.text("c.submit(lambda: get_worker().scheduler.address).result()"), "tls://"+b.podField("head", ".status.podIP")+":8786")
		return nil
	}
	service := func(path string) string {
		return b.kubectl("get", "service", "dask-lab-external", "--output=jsonpath={"+path+"}")
	}
	// assignLate is the cloud's part.
	assignLate := func(kind, ip string) func() {
		return func() {
			go func() {
				l.eventually("the head runs behind its Service", func() bool {
					return strings.Contains(l.logs(), "head: started") && b.kubectl("get", "services", "--selector=dask.terraform.local/expose="+kind, "--output=name") != ""
				})
				time.Sleep(3 * time.Second)
				b.kubectl("patch", "service", "dask-lab-external", "--subresource=status", `--patch={"status": {"loadBalancer": {"ingress": [{"ip": "`+ip+`"}]}}}`)
			}()
		}
	}
	var before []string
	l.run(
		exposed(`expose = { type = "internal_load_balancer" }`).after(assignLate("internal_load_balancer", subnet+".77")).
			quietly().has("data.dask_cluster.main", "address", "tls://"+subnet+".77:8786").verify(connects).then(func() {
			before = l.workers()
			matches(t, "the annotations", service(".metadata.annotations"), `global-access":"true".*load-balancer-type":"Internal"`)
		}),
		exposed(`expose = { type = "load_balancer", source_ranges = ["`+node+`/32"] }`).after(assignLate("load_balancer", subnet+".78")).
			has("data.dask_cluster.main", "address", "tls://"+subnet+".78:8786").verify(connects).then(func() {
			equal(t, "the annotations and ranges", service(".metadata.annotations")+service(".spec.loadBalancerSourceRanges"), `["`+node+`/32"]`)
			equal(t, "the ports, which never include the control API's", service(".spec.ports[*].port"), "8786")
		}),
		exposed(`expose = { type = "node_port" }`).
			verify(resource.TestMatchResourceAttr("data.dask_cluster.main", "address", loosely("^tls://"+node+`:3\d{4}$`)), connects),
		exposed(`expose = { type = "node_port" }`).after(func() { b.kubectl("delete", "service", "dask-lab-external") }).
			planWarns("dask-lab-external is gone").then(func() {
			equal(t, "the plan says to wait", strings.Contains(l.spy.warnings(planning), "address_pending"), false)
		}),
		exposed("").has("data.dask_cluster.main", "address", "tls://dask-lab-head."+b.namespace+".svc:8786").then(func() {
			equal(t, "Services", b.kubectl("get", "services", "--output=name"), "service/dask-lab-head")
			equal(t, "the workers", l.workers(), before)
		}),
	)
}

func TestKubernetesAnAppInAnotherNamespaceMountsTheSecretAndConnects(t *testing.T) {
	l, b := kubernetesLab(t)
	apps := b.newNamespace()
	inApps := "--namespace=" + apps
	b.bind("terraform", "--clusterrole=admin", inApps)
	shared := func(namespaces string) *step {
		return l.step(cluster("certificate_lifetime = \"1m\"\n"+onHead("client_namespaces = "+namespaces)), pool("cpu", "replicas = 1"))
	}
	copyOf := func() string {
		return b.kubectl("get", "secret", "dask-lab-client", inApps, `--output=jsonpath={.data.client\.pem}`)
	}
	l.run(
		shared("[]"),
		shared(`["mistyped"]`).fails(`forbidden.*in the namespace "mistyped"`),
		shared(fmt.Sprintf("[%q]", apps)).then(func() {
			first := copyOf()
			b.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, runAsUser: 2000, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: dask, secret: {secretName: dask-lab-client}}]
  containers:
  - name: app
    image: %s
    command: [python3, -c, "from distributed import Client; c = Client(); print('result', c.gather(c.submit(abs, -7), direct=True))"]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    volumeMounts: [{name: dask, mountPath: /etc/dask}]`, labBaseImage), inApps)
			l.eventually("the app has ended", func() bool {
				return b.kubectl("get", "pod", "app", inApps, "--output=jsonpath={..terminated.reason}") != ""
			})
			matches(t, "the app's output", b.kubectl("logs", "app", inApps), "result 7")
			l.eventually("the copy is renewed", func() bool { return copyOf() != first })
		}),
		shared(fmt.Sprintf("[%q]", apps)).after(func() { b.kubectl("delete", "secret", "dask-lab-client", inApps) }).
			plans("dask_cluster.main", "Update").then(func() { matches(t, "the copy", copyOf(), ".") }),
		shared("[]").then(func() {
			equal(t, "what is left there", b.kubectl("get", "secrets,roles,rolebindings", inApps, "--output=name"), "rolebinding.rbac.authorization.k8s.io/terraform")
		}),
		shared(fmt.Sprintf("[%q]", apps)),
	)
	equal(t, "what destroy left there", b.kubectl("get", "secrets,roles", inApps, "--output=name"), "")
}

func TestKubernetesRolesLetPeopleOnlyPlanOrOnlyConnect(t *testing.T) {
	l, b := kubernetesLab(t)
	sized := func(n int) []string {
		return []string{cluster(""), pool("cpu", fmt.Sprint("replicas = ", n)), `data "dask_worker_pool" "cpu" { id = dask_worker_pool.cpu.id }`}
	}
	terraform := l.cli(sized(1)...)
	terraform.apply()
	admin, planner, connector := b.provider, b.kubeconfigOf("planner", "--role=dask-lab-plan"), b.kubeconfigOf("connector", "--role=dask-lab-connect")
	as := func(kubeconfig string, code int, pattern string, args ...string) {
		t.Helper()
		cmd := exec.Command(daskctlPath(), args...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
		output, _ := cmd.CombinedOutput()
		matches(t, "daskctl "+args[0], fmt.Sprint(string(output), cmd.ProcessState.ExitCode()), fmt.Sprint(pattern, ".*", code, "$"))
	}
	computes := []string{"run", l.id(), "--", python, "-c", "import distributed; print('result', distributed.Client().submit(abs, -7).result())"}

	b.provider = fmt.Sprintf("kubernetes = { config_path = %q }", planner)
	terraform.write(sized(1)...)
	terraform.exits(0, "plan -detailed-exitcode")
	terraform.write(sized(2)...)
	matches(t, "a planner's apply", terraform.exits(1, "apply -auto-approve"), `cannot \w+ resource "configmaps"`)
	as(planner, 0, "1 worker", "status", l.id())
	as(planner, 1, `cannot get resource "secrets"`, computes...)

	as(connector, 0, "result 7", computes...)
	as(connector, 0, "Registered to", "logs", l.poolID("cpu"))
	as(connector, 1, `cannot \w+ resource "configmaps"`, "scale", l.poolID("cpu"), "3")
	equal(t, "a connector may read the CA", b.may("connector", "get secret/dask-lab-authority"), false)

	// No file at all: the block holds the host and its credentials.
	b.provider = fmt.Sprintf(`kubernetes = {
  host = %q, namespace = %q, cluster_ca_certificate = base64decode(%q)
  exec = { command = "echo", args = [jsonencode({ apiVersion = "client.authentication.k8s.io/v1beta1", kind = "ExecCredential", status = { token = %q } })] }
}`, labCluster().Server, b.namespace, labCluster().CA, b.kubectl("create", "token", "planner"))
	terraform.write(sized(1)...)
	terraform.exits(0, "plan -detailed-exitcode")
	terraform.write(sized(2)...)
	matches(t, "its apply, which the lab's own kubeconfig would allow", terraform.exits(1, "apply -auto-approve"), "serviceaccount:.*:planner")

	b.provider = admin
	terraform.write(sized(1)...)
	terraform.destroy()
}
