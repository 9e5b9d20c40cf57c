//go:build unix

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

const operatorRounds = 5

// operator is dask-kubernetes' own, in a namespace of its own, on the same image.
type operator struct {
	*kubernetesBackend
	lab *lab
}

func startOperator(l *lab, ours *kubernetesBackend) operator {
	home := os.Getenv("LAB_OPERATOR")
	if home == "" {
		l.t.Fatal("LAB_OPERATOR is not set: run make bench")
	}
	o := operator{&kubernetesBackend{t: l.t, namespace: ours.newNamespace()}, l}
	o.kubectl("label", "namespace", o.namespace, "pod-security.kubernetes.io/enforce-")
	crds := must(filepath.Glob(home + "/lib/*/site-packages/dask_kubernetes/operator/deployment/helm/*/crds"))
	o.kubectl("apply", "--server-side", "--filename="+crds[0])
	o.kubectl("wait", "--for=condition=Established", "crd", "--all")

	log := must(os.Create(filepath.Join(l.t.TempDir(), "operator.log")))
	defer log.Close()
	cmd := exec.CommandContext(l.t.Context(), home+"/bin/kopf", "run", "--module=dask_kubernetes.operator.controller", "--all-namespaces")
	cmd.Stderr = log
	check(cmd.Start())
	l.eventually("the operator runs", func() bool {
		return strings.Contains(string(must(os.ReadFile(log.Name()))), "authentication has finished")
	})
	return o
}

// create follows the operator's make_cluster_spec, less the dashboards, which the image has no library for.
func (o operator) create(name string) {
	o.apply(fmt.Sprintf(`
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: {name: %[1]s}
spec:
  worker:
    replicas: 1
    spec:
      containers: [{name: worker, image: %[2]q, args: [python3, -m, distributed.cli.dask_worker, --name, $(DASK_WORKER_NAME), --nthreads, "1"]}]
  scheduler:
    spec:
      containers:
      - name: scheduler
        image: %[2]q
        args: [python3, -m, distributed.cli.dask_scheduler, --host, 0.0.0.0]
        ports: [{name: tcp-comm, containerPort: 8786}, {name: http-dashboard, containerPort: 8787}]
        readinessProbe: {httpGet: {port: http-dashboard, path: /health}, periodSeconds: 1, timeoutSeconds: 300}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: %[1]s, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786, targetPort: tcp-comm}, {name: http-dashboard, port: 8787, targetPort: http-dashboard}]`, name, labBaseImage))
}

func (o operator) scaleToZero(name string) {
	o.kubectl("scale", "daskworkergroup", name+"-default", "--replicas=0")
	o.lab.eventually("the operator's workers are gone", func() bool { return o.workerPods() == "" })
}

func (o operator) autoscale(name string) {
	o.apply(fmt.Sprintf("{apiVersion: kubernetes.dask.org/v1, kind: DaskAutoscaler, metadata: {name: %[1]s}, spec: {cluster: %[1]s, minimum: 0, maximum: 1}}", name))
}

func (o operator) workerPods() string {
	return o.kubectl("get", "pods", "--selector=dask.org/component=worker", "--output=name")
}

// barePod is the least that gives a scheduler a worker: no controller, no nanny, no TLS and no name to look up.
func (o operator) barePod(scheduler string) {
	o.kubectl("run", "bare", "--image="+labBaseImage, "--restart=Never", "--", "python3", "-c",
		fmt.Sprintf("import asyncio, distributed\nasync def main(): await (await distributed.Worker(%q, nthreads=1, dashboard=False)).finished()\nasyncio.run(main())", scheduler))
}

// BenchmarkBesideTheOperator takes turns with the dask-kubernetes operator. One
// Python, with Dask already imported, is the client of both, from inside the cluster's network.
func BenchmarkBesideTheOperator(b *testing.B) {
	l, k := kubernetesLab(b)
	o, c, terraform := startOperator(l, k), l.clientWith(), l.cli()
	c.do("from peers import connect")
	const (
		result      = "assert c.submit(abs, -1, pure=False).result() == 1"
		remember    = "known = set(c.nthreads())"
		awaitWorker = "until(lambda: set(c.nthreads()) - known)"
	)
	samples := map[string][]float64{}
	measure := func(what string, action func()) {
		// Work comes at no particular point of the operator's five-second polling, or of the kubelet's.
		time.Sleep(2*time.Second + rand.N(5*time.Second))
		samples[what] = append(samples[what], seconds(action))
	}
	for round := range operatorRounds {
		terraform.write(cluster(""), pool("cpu", "replicas = 1"))
		measure("our apply", func() {
			terraform.apply()
			access := must(l.cluster.Access(b.Context()))
			c.do(fmt.Sprintf("c = connect(%q, tls_ca_file=%q, tls_client_cert=%q, tls_client_key=%q)\n%s", access.Address, access.CA, access.Certificate, access.Key, result))
		})
		c.do(remember)
		pod := k.kubectl("get", "pods", part(clusterName, kube.Replica), "--output=name")
		measure("our replacement", func() {
			k.kubectl("delete", pod, "--wait=false")
			c.do(awaitWorker)
		})
		terraform.write(cluster(""), pool("cpu", ""), autoscaler("cpu", 0, 1, ""))
		terraform.apply()
		l.awaitSize("cpu", 0)
		measure("our scale-up", func() { c.do(result) })
		c.do("c.close()")
		terraform.destroy()

		name := fmt.Sprint("peer", round)
		measure("their apply", func() {
			o.create(name)
			c.do(fmt.Sprintf("c = connect(\"tcp://%s-scheduler.%s.svc.cluster.local:8786\")\n%s", name, o.namespace, result))
		})
		c.do(remember)
		pod = o.workerPods()
		measure("their replacement", func() {
			o.kubectl("delete", pod, "--wait=false")
			c.do(awaitWorker)
		})
		c.do(remember)
		scheduler := c.text(`c.scheduler_info()["address"]`)
		measure("a bare pod", func() {
			o.barePod(scheduler)
			c.do(awaitWorker)
		})
		o.kubectl("delete", "pod", "bare", "--grace-period=1")
		o.scaleToZero(name)
		o.autoscale(name)
		measure("their scale-up", func() { c.do(result) })
		c.do("c.close()")
		o.kubectl("delete", "daskautoscaler,daskcluster", name)
		l.eventually("the operator's pods are gone", func() bool { return o.kubectl("get", "pods", "--output=name") == "" })
	}

	rows := []string{fmt.Sprintf("MEDIAN OF %d\tOURS\tOPERATOR\tRATIO\tOVER A BARE POD'S %.2f s", operatorRounds, median(samples["a bare pod"]))}
	for _, row := range [][2]string{{"apply", "apply to first result"}, {"scale-up", "first result from zero workers"}, {"replacement", "a deleted pod is replaced"}} {
		ours, theirs := median(samples["our "+row[0]]), median(samples["their "+row[0]])
		rows = append(rows, fmt.Sprintf("%s\t%.2f s\t%.2f s\t%.2f\t%+.2f s", row[1], ours, theirs, ours/theirs, ours-median(samples["a bare pod"])))
	}
	printTable(rows...)
}
