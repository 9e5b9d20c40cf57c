//go:build unix

package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestKubernetesBadSettingsAreRefusedAtPlan(t *testing.T) {
	l, _ := kubernetesLab(t)
	var steps []*step
	for _, tc := range []struct{ config, message string }{
		{cluster("image = null"), "Invalid image.*set it to the ref of a dask_image"},
		{cluster(onHead(`expose = { type = "load_balancer" }`)), "a public load balancer needs source_ranges"},
		{cluster(onHead(`expose = { type = "load_balancer", source_ranges = ["203.0.113.7"] }`)), `or "203.0.113.7/32" for one`},
		{cluster(onHead(`head_memory = "2"`)), "Invalid kubernetes.head_memory.*has no unit"},
		{cluster("") + pool("cpu", onPods(`pod_patch = "containers: []"`)), `Invalid kubernetes.pod_patch.*unknown field "containers"`},
		{cluster("") + pool("cpu", onPods(`labels = { team = "two words" }`)), "Invalid kubernetes.labels"},
		{cluster("") + pool("cpu", onPods(`tolerations = [{ effect = "NO_SCHEDULE" }]`)), `use "NoSchedule"`},
		{cluster(onHead(`client_namespaces = ["Two Words"]`)), "Invalid kubernetes.client_namespaces"},
		{cluster(onHead(`volumes = [{ mount_path = "/var/lib/daskd/" }]`)), "set temporary-directory in config"},
		{cluster("") + pool("cpu", "gke = { spot = true }"), "Invalid gke.*does not apply to the kubernetes backend"},
	} {
		s := l.step(tc.config).fails(tc.message)
		s.PlanOnly = true
		steps = append(steps, s)
	}
	l.run(steps...)
}

func TestKubernetesAHeadThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	l, b := kubernetesLab(t)
	nothingLeft := func() { equal(t, "what is left", b.Leftovers(), nil) }
	l.run(
		l.step(cluster(fmt.Sprintf("image = %q", labBaseImage))).fails("daskd_missing.*no such file.*ref of a dask_image"),
		l.step(cluster(fmt.Sprintf("image = %q", labRegistry+"/nope:1"))).after(nothingLeft).fails("image_pull_failed.*nope:1"),
		l.step(cluster(onHead(`env_from_secrets = ["nope"]`))).after(nothingLeft).fails(`object_missing.*secret "nope" not found`),
		l.step(cluster(onHead(`volumes = [{ secret = "nope", mount_path = "/x" }]`))).after(nothingLeft).fails(`object_missing.*FailedMount.*secret "nope" not found`),
		l.step(cluster(onHead(`pod_patch = "spec: {hostNetwork: true}"`))).after(nothingLeft).fails("launch_refused.*violates PodSecurity"),
		l.step(cluster("timeouts = { create = \"5s\" }\n"+onHead(`head_cores = 4000`))).after(nothingLeft).fails("the timeout passed.*Unschedulable.*Insufficient cpu"),
		l.step(cluster("")).after(func() {
			nothingLeft()
			b.kubectl("create", "serviceaccount", "dask-lab-worker")
		}).fails("ServiceAccount .*dask-lab-worker exists and is not this cluster's"),
		l.step().then(func() { b.kubectl("delete", "serviceaccount", "dask-lab-worker") }),
	)
}

func TestKubernetesReplicasThatCannotStartSayWhy(t *testing.T) {
	l, b := kubernetesLab(t)
	b.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "!('banned' in object.metadata.labels)", message: this team is banned}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec:
  policyName: %[1]s
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}`, b.namespace))
	one := func(attributes string) *step { return l.step(cluster(""), pool("cpu", "replicas = 1\n"+attributes)) }
	l.run(
		one(fmt.Sprintf("image = %q", labBaseImage)).fails("daskd_missing.*no such file"),
		one(onPods(`labels = { banned = "yes" }`)).fails("launch_refused.*this team is banned"),
		one(onPods(`service_account = "dask-lab-head"`)).fails("launch_refused.*the head's service account"),
		one(onPods(`service_account = "nope"`)).fails(`object_missing.*serviceaccount "nope" not found`),
		one(fmt.Sprintf("image = %q", labRegistry+"/nope:1")).fails("image_pull_failed.*nope:1"),
		one(onPods(`env_from_secrets = ["nope"]`)).fails(`object_missing.*secret "nope" not found`),
		one(onPods(`volumes = [{ config_map = "nope", mount_path = "/x" }]`)).fails(`object_missing.*configmap "nope" not found`),
		one(`kubernetes = { pod_patch = "spec: {containers: [{name: worker, command: [sh, -c, 'echo no luck; exit 3']}]}" }`).
			fails("replica_failed.*exited with code 3.*no luck"),
		one(`kubernetes = { pod_patch = "spec: {containers: [{name: worker, command: [python3, -c, 'b\"x\" * (2 * 10**9)']}]}" }`).
			fails("out_of_memory.*OOMKilled"),
		one("timeouts = { create = \"5s\" }\n"+onPods(`node_selector = { no = "such" }`)).warns("replicas_pending.*Unschedulable.*node affinity/selector"),
	)
}

func TestKubernetesQuotaIsAWaitAndAMissingRightIsNamed(t *testing.T) {
	l, b := kubernetesLab(t)
	b.kubectl("create", "quota", "few", "--hard=pods=2")
	config := []string{cluster(""), pool("cpu", "replicas = 2\ntimeouts = { create = \"15s\" }"), allDataSources("cpu")}
	l.run(
		l.step(config...).warns("replicas_pending.*exceeded quota: few").then(func() {
			b.kubectl("delete", "quota", "few")
			l.awaitSize("cpu", 2)
		}),
		l.step(config...).after(func() {
			b.kubectl("patch", "role", "dask-lab-head", "--type=json", `--patch=[{"op": "remove", "path": "/rules/0/verbs/0"}]`)
			b.kubectl("delete", "pod", "dask-lab-"+b.Replicas(clusterName)[0], "--wait=false")
			matches(t, "the problem", l.awaitProblem(spec.RightsMissing), `cannot create resource "pods"`)
		}).plans("dask_cluster.main", "Update").planWarns("object_changed.*Role .*dask-lab-head has another rules").then(func() { l.awaitSize("cpu", 2) }),
	)
}

func TestKubernetesDeletedObjectsHealOrPlanARepair(t *testing.T) {
	l, b := kubernetesLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1"), allDataSources("cpu")}
	var before []string
	repaired := func(damage ...string) *step {
		return l.step(config...).after(func() { b.kubectl(damage...) }).plans("dask_cluster.main", "Update").
			then(func() { equal(t, "the workers", l.workers(), before) })
	}
	l.run(
		l.step(config...).then(func() { before = l.workers() }),
		repaired("delete", "service", "dask-lab-head").planWarns("object_changed.*Service .*dask-lab-head is gone"),
		repaired("patch", "service", "dask-lab-head", `--patch={"spec": {"type": "NodePort", "selector": {"x": "y"}}}`).planWarns("has another spec.selector"),
		l.step(config...).after(func() {
			b.kubectl("delete", "secret", "dask-lab-client", "dask-lab-viewer", "dask-lab-authority")
			l.status()
		}).plansNothing().then(func() { l.client().expect("c.submit(abs, -1).result()", "1") }),
		l.step(config...).after(func() { b.kubectl("scale", "deployment", "dask-lab-head", "--replicas=0") }).
			plans("dask_cluster.main", "Update").planWarns("head_dead.*was scaled to 0").has("data.dask_cluster.main", "workers", "1"),
		l.step(config...).after(func() {
			b.kubectl("delete", "configmap", "dask-lab-anchor")
			l.eventually("Kubernetes has removed the rest", func() bool {
				return b.kubectl("get", "configmaps", part(clusterName, kube.Record), "--output=name") == ""
			})
		}).plans("dask_cluster.main", "Create").has("data.dask_cluster.main", "workers", "1"),
	)
}

func TestKubernetesAWorkingHeadIsKeptIfItsSuccessorWouldBeRefused(t *testing.T) {
	l, _ := kubernetesLab(t)
	workers := pool("cpu", "replicas = 1")
	var before []string
	l.run(
		l.step(cluster(""), workers).then(func() { before = l.workers() }),
		l.step(cluster(onHead(`pod_patch = "spec: {containers: [{name: worker}]}"`)), workers).fails("nothing was changed"),
		l.step(cluster(onHead(`pod_patch = "spec: {automountServiceAccountToken: true}"`)), workers).fails("could then read the CA's key"),
		l.step(cluster(""), workers).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestKubernetesTwoHeadsNeverTakeTurns(t *testing.T) {
	l, b := kubernetesLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1")}
	holder := func() string {
		return b.kubectl("get", "configmap", "dask-lab-anchor", "--output=jsonpath={.data.head}")
	}
	l.run(
		l.step(config...),
		l.step(config...).after(func() {
			first := holder()
			time.Sleep(time.Second) // pods' ages count in whole seconds
			b.kubectl("scale", "deployment", "dask-lab-head", "--replicas=2")
			l.eventually("the older head has ended and started again", func() bool {
				return b.kubectl("get", "pod", first, `--output=jsonpath={.status.containerStatuses[?(@.name=="head")].restartCount}`) == "1"
			})
			time.Sleep(3 * time.Second)
			equal(t, "the older head took the lease back", holder() == first, false)
			b.kubectl("delete", "deployment", "dask-lab-head", "--cascade=orphan")
		}).plans("dask_cluster.main", "Update").then(func() {
			equal(t, "the head's pods", b.kubectl("get", "pods", part(clusterName, kube.Head), "--output=jsonpath={.items[*].metadata.name}"), holder())
			equal(t, "replicas", len(b.Replicas(clusterName)), 1)
		}),
	)
}

func TestKubernetesASchedulerKilledForMemoryComesBackAndSaysSo(t *testing.T) {
	l, _ := kubernetesLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		killed := l.client().text(`error_of(lambda: c.run_on_scheduler(lambda: len(b"x" * 10**9)))`)
		// The Go scheduler outlives its Python, unless the kernel ends the whole container.
		if engineName != spec.EngineGo || !strings.Contains(killed, "OOMKilled") {
			matches(t, "the call's error", killed, "CommClosedError")
			l.awaitIncident("head_restarted.*OOMKilled.*Raise kubernetes.head_memory")
		}
		l.awaitSize("cpu", 1)
	}))
}

func TestKubernetesAReplicaWhoseSecretIsOverQuotaSaysSoAndStaysCancelled(t *testing.T) {
	l, b := kubernetesLab(t)
	b.kubectl("create", "quota", "few", "--hard=secrets=3")
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1\nwait_for_ready = false")).then(func() {
			matches(t, "the problem", l.awaitProblem(spec.ReplicasPending), "exceeded quota: few.*secrets")
		}),
		l.step(cluster(""), pool("cpu", "replicas = 0")).then(func() {
			time.Sleep(5 * time.Second)
			equal(t, "drains", len(l.decisions("cpu", "drain")), 1)
			l.eventually("its pod is gone", func() bool { return b.kubectl("get", "pods", part(clusterName, kube.Replica), "--output=name") == "" })
		}),
	)
}

func TestKubernetesAStrangersFinalizerIsNamedAndWaitedOut(t *testing.T) {
	l, b := kubernetesLab(t)
	var pod string
	config := []string{cluster(""), pool("cpu", "replicas = 1\ntimeouts = { delete = \"8s\" }")}
	finalizers := func(list string) {
		b.kubectl("patch", "pod", pod, "--type=merge", `--patch={"metadata": {"finalizers": `+list+`}}`)
	}
	blocked, freed := l.step(config...), l.step(config...)
	blocked.Destroy, freed.Destroy = true, true
	l.run(
		l.step(config...).then(func() {
			pod = strings.TrimPrefix(b.kubectl("get", "pods", part(clusterName, kube.Replica), "--output=name"), "pod/")
			finalizers(`["backup.test/keep"]`)
		}),
		blocked.fails("delete timeout of 8s passed.*Pod .*dask-lab-cpu-.* with finalizer backup.test/keep"),
		freed.after(func() { finalizers("null") }).plans("dask_worker_pool.cpu", "Destroy"),
	)
}
