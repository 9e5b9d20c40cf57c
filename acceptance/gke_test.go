//go:build unix

package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/daskform/terraform-provider-dask/internal/backend/gke/gketest"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/manage"
)

// gkeLab puts the stand-in for GKE's API, with private nodes, in front of the lab's real cluster.
func gkeLab(t testing.TB) (*lab, *kubernetesBackend, *gketest.Server) {
	if backendName != "kubernetes" {
		t.Skip("GKE's stand-in needs the Kubernetes lab")
	}
	l := newSequentialLab(t)
	b := l.backend.(*kubernetesBackend)
	google := gketest.New(t, must(clientcmd.BuildConfigFromFlags("", b.kubeconfigOf("google", "--clusterrole=admin"))))
	google.Setenv(t)
	google.SetPrivateNodes(true)
	b.url = fmt.Sprintf("gke:///%s/%s/%s/namespaces/%s", gketest.Project, gketest.Location, gketest.Cluster, b.namespace)
	b.useGKE(fmt.Sprintf("%q", gketest.Cluster), "")
	// The lab's own clean-up runs after the stand-in has stopped, and keeps the direct route.
	direct := l.cluster
	l.cluster.Site = must(manage.Open(b.url))
	t.Cleanup(func() { l.cluster = direct })
	return l, b, google
}

func (b *kubernetesBackend) useGKE(cluster, more string) {
	b.provider = fmt.Sprintf("gke = {\nproject = %q, location = %q, cluster = %s, namespace = %q\n%s\n}", gketest.Project, gketest.Location, cluster, b.namespace, more)
}

func TestGKEPrivateClusterGivesALaptopItsWorkerWhileTokensExpire(t *testing.T) {
	l, b, google := gkeLab(t)
	google.SetEndpoints(gketest.DNS)
	google.SetTokenLifetime(2 * time.Second)
	counts := []string{"workers", "1", "threads", "1", "memory_bytes", "1000000000"}
	slow := preload("time.sleep(8)")
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1\ncores = 0.5\n"+slow), allDataSources("cpu")).quietly().
			has("data.dask_cluster.main", counts...).has("dask_cluster.main", "id", l.id()).then(func() {
			c := l.client()
			c.expect(`[c.scheduler_info()[key] for key in ("n_workers", "total_threads", "total_memory")]`, "[1, 1, 1000000000]")
			c.expect("time.sleep(3); c.gather(c.map(abs, [-1, -2]))", "[1, 2]")
			equal(t, "Services, of which none is a load balancer", b.kubectl("get", "services", "--output=jsonpath={.items[*].spec.type}"), "ClusterIP")
			equal(t, "requests past the DNS endpoint", google.Requests(gketest.Public)+google.Requests(gketest.Private), 0)
		}),
		l.step(cluster(""), pool("cpu", fmt.Sprintf("replicas = 1\nimage = %q", labRegistry+"/nope:1"))).fails("image_pull_failed.*NAT.*Private Google Access"),
		l.step(cluster("")),
	)
}

func TestGKEEndpointsAndAutopilot(t *testing.T) {
	l, b, google := gkeLab(t)
	google.SetAutopilot(true)
	through := func(endpoint gketest.Endpoint, blocks ...string) *step {
		b.useGKE(fmt.Sprintf("%q", gketest.Cluster), fmt.Sprintf("endpoint = %q", endpoint))
		return l.step(append(blocks, cluster(""))...)
	}
	l.run(
		through(gketest.Public).then(func() { equal(t, "the head's affinity", b.podField(kube.Head, ".spec.affinity"), "") }),
		through(gketest.Private).plansNothing().then(func() { equal(t, "the private endpoint was used", google.Requests(gketest.Private) > 0, true) }),
		through(gketest.Public).after(func() { google.SetReachable(gketest.Public, false) }).fails("authorized networks"),
		through(gketest.DNS, pool("cpu", `gke = { machine_type = "n2-standard-4" }`)).fails("Autopilot"),
		through(gketest.DNS, pool("cpu", "replicas = 1\nwait_for_ready = false\ngpus = 1\ngke = { spot = true, accelerator = \"nvidia-l4\" }\n"+
			onPods(`tolerations = [{ key = "k", operator = "Exists" }], volumes = [{ mount_path = "/x", read_only = true }]`))).plans("dask_worker_pool.cpu", "Create").then(func() {
			l.eventually("the pod exists", func() bool { return b.kubectl("get", "pods", part(clusterName, kube.Replica), "--output=name") != "" })
			equal(t, "its node selector", b.podField(kube.Replica, ".spec.nodeSelector"), `{"cloud.google.com/gke-accelerator":"nvidia-l4","cloud.google.com/gke-spot":"true"}`)
		}),
		&step{TestStep: resource.TestStep{ResourceName: "dask_worker_pool.cpu", ImportState: true, ImportStateVerify: true}},
	)
}

func TestGKEAPoolsOwnNodePoolIsCheckedForDriftAndGoesWithIt(t *testing.T) {
	l, b, google := gkeLab(t)
	// The lab has one node, which stands for the newest node pool. Its taint is left off, or no head could run.
	node := b.kubectl("get", "nodes", "--output=name")
	google.OnNodePool(func(p *containerpb.NodePool) {
		b.kubectl("label", "--overwrite", node, cloud.NodePoolLabel+"="+p.GetConfig().GetLabels()[cloud.NodePoolLabel])
	}, nil)
	google.AddNodePool(&containerpb.NodePool{Name: "someone-elses"})
	ours := func() *containerpb.NodePool {
		pools := google.NodePools()
		if len(pools) != 2 {
			t.Fatalf("the node pools are %v", pools)
		}
		if pools[0].GetName() == "someone-elses" {
			return pools[1]
		}
		return pools[0]
	}
	machines := func(machine string, most int) *step {
		return l.step(cluster(""), pool("cpu", fmt.Sprintf("replicas = 1\ngke = { machine_type = %q, max_nodes = %d }", machine, most)))
	}
	var c *client
	var before []string
	l.run(
		machines("n2-standard-4", 3).after(func() {
			google.SetBusy(true)
			time.AfterFunc(8*time.Second, func() { google.SetBusy(false) })
		}).then(func() {
			c, before = l.client(), l.workers()
			c.scatterEverywhere()
			matches(t, "the pod's tolerations", b.podField(kube.Replica, ".spec.tolerations"), ours().GetConfig().GetTaints()[0].GetValue())
		}),
		machines("n2-standard-4", 5).then(func() { equal(t, "the workers", l.workers(), before) }),
		machines("n2-standard-4", 5).after(func() {
			google.EditNodePool(ours().GetName(), func(p *containerpb.NodePool) { p.Autoscaling.TotalMaxNodeCount = 1 })
		}).plans("dask_worker_pool.cpu", "Update").planWarns("node_pool_changed").then(func() {
			equal(t, "the most nodes", ours().GetAutoscaling().GetTotalMaxNodeCount(), 5)
		}),
		machines("n2-standard-4", 5).after(func() { google.DeleteNodePool(ours().GetName()) }).plans("dask_worker_pool.cpu", "Update"),
		machines("n2-highmem-8", 5).quietly().then(func() {
			equal(t, "the machine", ours().GetConfig().GetMachineType(), "n2-highmem-8")
			c.expectScatteredData()
		}),
		l.step(cluster("")).then(func() { equal(t, "node pools", len(google.NodePools()), 1) }),
	)
}

func TestGKEClusterOfTheSameApplyIsPlannedWithNoRequestAnywhere(t *testing.T) {
	l, b, google := gkeLab(t)
	var strays atomic.Int64
	ambient := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer ambient.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"clusters: [{name: a, cluster: {server: %q}}]\ncontexts: [{name: a, context: {cluster: a}}]\ncurrent-context: a", ambient.URL), 0o600))
	admin := os.Getenv("KUBECONFIG")

	b.useGKE("terraform_data.gke.output", "")
	var callsBefore int
	created := l.step(fmt.Sprintf(`resource "terraform_data" "gke" { input = %q }`, gketest.Cluster), cluster(""), pool("cpu", "replicas = 1"), allDataSources("cpu")).
		after(func() {
			callsBefore = google.Calls() + google.TokensIssued()
			t.Setenv("KUBECONFIG", kubeconfig)
		}).has("data.dask_cluster.main", "workers", "1").then(func() { t.Setenv("KUBECONFIG", admin) })
	created.ConfigPlanChecks.PreApply = append(created.ConfigPlanChecks.PreApply, afterPlan(func() {
		equal(t, "calls to Google by the plan", google.Calls()+google.TokensIssued()-callsBefore, 0)
	}))
	l.run(created)
	equal(t, "requests to the ambient kubeconfig's server", strays.Load(), 0)
}
