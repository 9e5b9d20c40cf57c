//go:build unix

package acceptance

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (b *kubernetesBackend) podField(podPart, path string) string {
	b.t.Helper()
	return b.kubectl("get", "pods", part(clusterName, podPart), "--output=jsonpath={.items[0]"+path+"}")
}

func TestKubernetesPodsHaveTheUsersSettingsAndNoCodeReachesTheTokenOrTheCA(t *testing.T) {
	l, b := kubernetesLab(t)
	b.kubectl("create", "secret", "generic", "database", "--from-literal=PASSWORD=a b$c", "--from-literal=HIDDEN=secret")
	b.kubectl("create", "configmap", "settings", "--from-literal=file=text")
	b.kubectl("create", "serviceaccount", "own")
	l.run(l.step(
		fmt.Sprintf(`resource "dask_image" "main" {
  base       = %q
  repository = "%s/%s"
}`, labBaseImage, labRegistry, b.namespace),
		cluster(`image = dask_image.main.ref
python = "python3"
env = { HIDDEN = "by env" }
`+onHead(`env_from_secrets = ["database"], image_pull_secrets = ["registry"], service_account = "own", labels = { team = "head" }
service_account_annotations = { "iam.gke.io/gcp-service-account" = "w@p.iam.gserviceaccount.com" }`)),
		pool("cpu", "replicas = 1\n"+onPods(`labels = { team = "data" }, annotations = { note = "$(x)" }
node_selector = { "kubernetes.io/os" = "linux" }, tolerations = [{ key = "k", operator = "Exists" }]
volumes = [{ config_map = "settings", mount_path = "/settings" }, { mount_path = "/empty" }]`)),
	).then(func() {
		for path, want := range map[string]string{
			".metadata.labels.team": "data", ".metadata.annotations.note": "$(x)", ".spec.tolerations[0].key": "k",
			".spec.imagePullSecrets[0].name": "registry", ".spec.serviceAccountName": "dask-lab-worker",
		} {
			equal(t, "a replica's "+path, b.podField(kube.Replica, path), want)
		}
		equal(t, "the head's account", b.podField(kube.Head, ".spec.serviceAccountName"), "own")
		matches(t, "the head's annotations", b.podField(kube.Head, ".metadata.annotations"), `safe-to-evict":"false"`)
		matches(t, "the head's affinity", b.podField(kube.Head, ".spec.affinity"), `gke-spot","operator":"NotIn"`)
		matches(t, "the workers' account", b.kubectl("get", "serviceaccount", "dask-lab-worker", "--output=json"), "w@p.iam")

		c := l.client()
		c.expect(`c.submit(lambda: [os.environ["PASSWORD"], os.environ["HIDDEN"], open("/settings/file").read(), os.access("/empty", os.W_OK), os.access(".", os.W_OK)]).result()`,
			`["a b$c", "by env", "text", true, true]`)
		// This looks at all that the code can see outside its image: mounts, and other processes.
		authority := string(must(l.cluster.Site.Store(clusterName).Secret(t.Context(), "authority")))
		_, caKey, _ := strings.Cut(authority, `BEGIN PRIVATE KEY-----\n`)
		c.do(fmt.Sprintf(`def look():
    import glob
    mounts = [line.split()[1] for line in open("/proc/mounts")]
    files = [f for m in mounts if m.startswith(("/run", "/var", "/etc/daskd")) for f in glob.glob(m + "/**", recursive=True) if os.path.isfile(f) and os.access(f, os.R_OK)]
    heads = [f for f in glob.glob("/proc/*/cmdline") if b"\0head\0" in open(f, "rb").read()]
    return [len(files) > 0, [f for f in files if f.endswith("token") or %q.encode() in open(f, "rb").read()], heads]`, caKey[:64]))
		c.expect("[c.run_on_scheduler(look), c.submit(look).result()]", "[[true, [], []], [true, [], []]]")

		for _, denied := range []string{"get secret/database", "list secrets", "update configmap/dask-lab.pool.cpu", "create pods --subresource=exec", "list nodes"} {
			equal(t, "the head may "+denied, b.may("own", denied), false)
		}
		b.kubectl("exec", "deployment/dask-lab-head", "--container=head", "--", kube.Daskd, "alive")
		equal(t, "the head may create pods", b.may("own", "create pods"), true)
	}))
}

// rewritingWebhook raises a worker's request and adds a sidecar that never ends, as Autopilot and meshes do.
func (b *kubernetesBackend) rewritingWebhook() {
	patch := fmt.Sprintf(`[{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "300m"},
{"op": "add", "path": "/spec/containers/0", "value": {"name": "sidecar", "image": %q, "command": ["sleep", "3600"],
 "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}}]`, labBaseImage)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		check(json.NewDecoder(r.Body).Decode(&review))
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true, "patchType": "JSONPatch", "patch": %q}}`,
			review.Request.UID, base64.StdEncoding.EncodeToString([]byte(patch)))
	}))
	b.t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	b.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: rewrite.lab.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}`, b.namespace, server.URL, base64.StdEncoding.EncodeToString(ca)))
}

func TestKubernetesAdmissionThatRewritesPodsIsNoDrift(t *testing.T) {
	l, b := kubernetesLab(t)
	b.rewritingWebhook()
	sized := func(n int) string {
		return pool("cpu", fmt.Sprintf("replicas = %d\ncores = 0.25\nmemory = \"1.5Gi\"\nkubernetes = null", n))
	}
	l.run(
		l.step(cluster(""), sized(1), allDataSources("cpu")).has("data.dask_cluster.main", "memory_bytes", "1610612736").then(func() {
			equal(t, "containers", b.podField(kube.Replica, ".spec.containers[*].name"), "sidecar worker")
			equal(t, "resources", b.podField(kube.Replica, ".spec.containers[1].resources"), `{"limits":{"memory":"1536Mi"},"requests":{"cpu":"300m","memory":"1536Mi"}}`)
		}),
		l.step(cluster(""), sized(0)).then(func() {
			equal(t, "cancels", len(l.decisions("cpu", "cancel")), 0)
			l.eventually("the sidecar's pod is gone", func() bool { return b.kubectl("get", "pods", part(clusterName, kube.Replica), "--output=name") == "" })
		}),
	)
}

func TestKubernetesGPUsAreAskedForAndShared(t *testing.T) {
	l, b := kubernetesLab(t)
	// The node only claims to have these; the name is this test's own.
	name := "lab.test/" + b.namespace
	gpus := pool("gpu", "replicas = 1\ngpus = 2\nwait_for_ready = false\n"+onPods(fmt.Sprintf("gpu_resource = %q", name)))
	l.run(l.step(cluster(""), gpus).then(func() {
		matches(t, "the problem", l.awaitProblem(spec.ReplicasPending), "Unschedulable.*Insufficient "+name)
		b.kubectl("patch", b.kubectl("get", "nodes", "--output=name"), "--subresource=status", fmt.Sprintf(`--patch={"status": {"capacity": {%q: "2"}}}`, name))
		l.awaitSize("gpu", 1)
		l.client().expect(`sorted(c.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values())`, `["0", "1"]`)
	}))
}

func (b *kubernetesBackend) evict(replica string, graceSeconds int) {
	pod := "dask-" + clusterName + "-" + replica
	b.run(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}, "deleteOptions": {"gracePeriodSeconds": %d}}`, pod, graceSeconds),
		"create", "--filename=-", fmt.Sprintf("--raw=/api/v1/namespaces/%s/pods/%s/eviction", b.namespace, pod))
}

func TestKubernetesEvictionDrainsWithinTheGracePeriod(t *testing.T) {
	l, b := kubernetesLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 2")).then(func() {
		c, before := l.client(), b.Replicas(clusterName)
		equal(t, "the grace period", b.podField(kube.Replica, ".spec.terminationGracePeriodSeconds"), "630")
		c.scatterEverywhere()
		// These outlast the grace period, and each holds on to data that only its worker has.
		c.do("futures = [c.submit(lambda i, _: held(i), i, data) for i, data in enumerate(kept.values())]\nuntil(lambda: runs() == 2)")
		b.evict(before[0], 12)
		l.awaitIncident(`data_lost.*interrupted 1 task\.`)
		l.awaitSize("cpu", 2)
		matches(t, "the decisions", fmt.Sprint(l.decisions("cpu", "force")), "kills it 12s after its eviction")
		c.expect(`Event("go").set(); c.gather(futures)`, "[0, 1]")
		c.expectScatteredData()

		b.kubectl("delete", "pod", "dask-lab-"+before[1])
		l.awaitSize("cpu", 2)
		c.expectScatteredData()
		equal(t, "incidents", len(l.status().Incidents), 1)
	}))
}

func TestKubernetesPreemptionDrains(t *testing.T) {
	l, b := kubernetesLab(t)
	// The node has one of a thing that only the pool and a more important pod ask for.
	thing := "lab.test/" + b.namespace
	b.kubectl("patch", b.kubectl("get", "nodes", "--output=name"), "--subresource=status", fmt.Sprintf(`--patch={"status": {"capacity": {%q: "1"}}}`, thing))
	b.kubectl("create", "priorityclass", b.namespace, "--value=1000")
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 1"), pool("gpu", "replicas = 1\ngpus = 1\n"+onPods(fmt.Sprintf("gpu_resource = %q", thing)))).then(func() {
		c := l.client()
		c.scatterEverywhere()
		b.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: important}
spec:
  priorityClassName: %s
  terminationGracePeriodSeconds: 0
  securityContext: {runAsNonRoot: true, runAsUser: 2000, seccompProfile: {type: RuntimeDefault}}
  containers:
  - {name: app, image: %q, command: [sleep, "600"], resources: {limits: {%q: 1}},
     securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}`, b.namespace, labBaseImage, thing))
		l.await("the replica is gone and its successor waits", func(s *spec.Status) bool { return s.Pool("gpu").Pending == 1 && len(s.Pool("gpu").Replicas) == 1 })
		c.expectScatteredData()
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

func TestKubernetesAnIdleHeadMakesNoRequests(t *testing.T) {
	l, b := kubernetesLab(t)
	l.run(l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 2, 4, "")).then(func() {
		requests := func() int {
			return strings.Count(string(must(os.ReadFile(os.Getenv("LAB_AUDIT_LOG")))), `"username":"system:serviceaccount:`+b.namespace+`:dask-lab-head"`)
		}
		time.Sleep(2 * time.Second)
		before := requests()
		time.Sleep(15 * time.Second)
		if after := requests(); before == 0 || after != before {
			t.Errorf("the head's requests went from %d to %d", before, after)
		}
	}))
}
