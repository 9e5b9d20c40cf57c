//go:build unix

package acceptance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/image"
	"github.com/daskform/terraform-provider-dask/internal/version"
)

var (
	labRegistry  = os.Getenv("LAB_REGISTRY")
	labBaseImage = os.Getenv("LAB_BASE_IMAGE")

	labImage = sync.OnceValue(func() string {
		return must(image.Publish(context.Background(), labBaseImage, labRegistry+"/dask", backend.Runtime{Version: version.Version, Dir: packageDir()}))
	})
)

// kubernetesBackend is a namespace of its own that enforces Pod Security
// restricted. The provider is that namespace's admin, and nothing more.
type kubernetesBackend struct {
	t                 testing.TB
	namespace, shared string
	// provider is the inside of the provider block.
	provider string
	url      string
}

func newKubernetesBackend(t testing.TB) testBackend {
	if labRegistry == "" {
		t.Fatal("this needs the lab: go run ./acceptance/lab kubernetes -- COMMAND")
	}
	b := &kubernetesBackend{t: t, shared: t.TempDir()}
	check(os.Chmod(b.shared, 0o777))
	b.namespace = b.newNamespace()
	b.apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: %[2]s}, claimRef: {namespace: %[1]s, name: shared}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}, volumeName: %[1]s}`, b.namespace, b.shared))
	b.provider = fmt.Sprintf("kubernetes = { config_path = %q }", b.kubeconfigOf("terraform", "--clusterrole=admin"))
	b.url = must(kubernetes.Config{Namespace: b.namespace}.Open()).URL()
	return b
}

func (b *kubernetesBackend) newNamespace() string {
	name := "lab-" + strings.ToLower(rand.Text()[:8])
	b.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	b.t.Cleanup(func() { b.kubectl("delete", "namespace", name, "--wait=false") })
	return name
}

func (b *kubernetesBackend) run(input string, args ...string) string {
	b.t.Helper()
	cmd := exec.Command("kubectl", append([]string{"--namespace=" + b.namespace}, args...)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("kubectl %v: %v\n%s", args, err, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// kubectl runs as the lab's administrator.
func (b *kubernetesBackend) kubectl(args ...string) string {
	b.t.Helper()
	return b.run("", args...)
}

func (b *kubernetesBackend) apply(manifest string, args ...string) {
	b.t.Helper()
	b.run("---\n"+manifest, append([]string{"apply", "--filename=-"}, args...)...)
}

var labCluster = sync.OnceValue(func() (cluster struct {
	Server string `json:"server"`
	CA     string `json:"certificate-authority-data"`
},
) {
	check(json.Unmarshal(must(exec.Command("kubectl", "config", "view", "--flatten", "--output=jsonpath={.clusters[0].cluster}").Output()), &cluster))
	return cluster
})

// kubeconfigOf makes a user who has one role in the namespace, and returns the path of their kubeconfig.
func (b *kubernetesBackend) kubeconfigOf(user, role string) string {
	b.kubectl("create", "serviceaccount", user)
	b.bind(user, role)
	path := filepath.Join(b.t.TempDir(), "kubeconfig")
	check(os.WriteFile(path, fmt.Appendf(nil, `
clusters: [{name: lab, cluster: %s}]
users: [{name: lab, user: {token: %s}}]
contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: %s}}]
current-context: lab`, must(json.Marshal(labCluster())), b.kubectl("create", "token", user), b.namespace), 0o600))
	return path
}

func (b *kubernetesBackend) bind(user, role string, args ...string) {
	b.kubectl(append([]string{"create", "rolebinding", user, role, "--serviceaccount=" + b.namespace + ":" + user}, args...)...)
}

func (b *kubernetesBackend) URL() string       { return b.url }
func (b *kubernetesBackend) SharedDir() string { return b.shared }

// Preamble shrinks what pods ask for, so that the one node holds every test's shapes. Their limits stay.
func (b *kubernetesBackend) Preamble() string {
	return block(`provider "dask"`, b.provider) + defaults(map[string]string{
		"image": strconv.Quote(labImage()),
		"head":  fmt.Sprintf(`{ head_cores = 0.01, head_memory = "512MiB", volumes = [{ claim = "shared", mount_path = %q }] }`, b.shared),
		"pod":   `{ pod_patch = "spec: {containers: [{name: worker, resources: {requests: {cpu: 10m, memory: 64Mi}}}]}" }`,
	})
}

func (b *kubernetesBackend) processes(cluster string) processList {
	return findProcesses(func(arg string) bool { return strings.HasPrefix(arg, b.namespace+"/"+cluster) })
}

func part(cluster, part string) string {
	return "--selector=" + kube.ClusterLabel + "=" + cluster + "," + kube.PartLabel + "=" + part
}

func (b *kubernetesBackend) CrashHead(cluster string) {
	b.kubectl("delete", "pod", part(cluster, kube.Head))
}

func (b *kubernetesBackend) KillHead(cluster string) {
	b.kubectl("delete", "deployment", "dask-"+cluster+"-head", "--cascade=foreground")
}

func (b *kubernetesBackend) SignalReplica(cluster, replica string, signal syscall.Signal) {
	b.processes(cluster).signal(b.t, signal, isReplica(replica))
}

// Outage takes their rights from the provider and the head.
func (b *kubernetesBackend) Outage(cluster string) func() {
	bindings := []string{"terraform", "dask-" + cluster + "-head"}
	patch := func(name, subject string) {
		b.kubectl("patch", "rolebinding", name, "--type=json", `--patch=[{"op": "replace", "path": "/subjects/0/name", "value": "`+subject+`"}]`)
	}
	for _, name := range bindings {
		patch(name, "nobody")
	}
	return func() {
		for _, name := range bindings {
			patch(name, name)
		}
	}
}

func (b *kubernetesBackend) Replicas(cluster string) []string { return b.processes(cluster).replicas() }

func (b *kubernetesBackend) CommandLines(cluster string) []string {
	return append(b.processes(cluster).commandLines(), b.kubectl("get", "pods,deployments,configmaps", "--output=json"))
}

var listeningSocket = regexp.MustCompile(`(?m)^\s*\d+: [0-9A-F]+:([0-9A-F]{4}) 0+:0000 (0A|07) `)

// Listeners reads the socket table of each pod, through its daskd.
func (b *kubernetesBackend) Listeners(cluster string) (addresses []string) {
	for _, p := range b.processes(cluster) {
		_, ip, _ := strings.Cut(strings.Join(must(p.Environ()), "\n"), kube.PodIPVariable+"=")
		ip, _, _ = strings.Cut(ip, "\n")
		for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
			sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", p.Pid, table))
			for _, socket := range listeningSocket.FindAllStringSubmatch(string(sockets), -1) {
				addresses = append(addresses, net.JoinHostPort(ip, fmt.Sprint(must(strconv.ParseUint(socket[1], 16, 16)))))
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

const fixtureKinds = "configmaps,secrets,services,serviceaccounts,roles,rolebindings"

func (b *kubernetesBackend) Fingerprint(cluster string) string {
	ours := "--selector=" + kube.ClusterLabel + "=" + cluster
	return b.kubectl("get", fixtureKinds, ours, "--output=jsonpath={.items[*].metadata.resourceVersion}") +
		b.kubectl("get", "deployments", ours, "--output=jsonpath={.items[*].metadata.uid}{.items[*].metadata.generation}")
}

func (b *kubernetesBackend) Leftovers() (left []string) {
	for name := range strings.Lines(b.kubectl("get", fixtureKinds+",pods,deployments,replicasets", "--output=name")) {
		if strings.Contains(name, "/dask-") {
			left = append(left, strings.TrimSpace(name))
		}
	}
	return append(left, b.processes("").commandLines()...)
}

// kubernetesLab is for the tests that are particular to this backend.
func kubernetesLab(t testing.TB) (*lab, *kubernetesBackend) {
	if backendName != "kubernetes" {
		t.Skip("this is particular to the Kubernetes backend")
	}
	l := newLab(t)
	return l, l.backend.(*kubernetesBackend)
}

// onHead and onPods add to the suite's own kubernetes settings.
func onHead(settings string) string { return "kubernetes = merge(local.head, {\n" + settings + "\n})" }
func onPods(settings string) string { return "kubernetes = merge(local.pod, {\n" + settings + "\n})" }
