//go:build unix

package acceptance

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

// timings are in the order in which they were taken.
type timings []timing

type timing struct {
	what    string
	seconds float64
}

func (all *timings) measure(what string, action func()) {
	*all = append(*all, timing{what, seconds(action)})
}

func printTimings(heading string, small, large timings) {
	rows := []string{heading}
	for i := range small {
		rows = append(rows, fmt.Sprintf("%s\t%.2f s\t%.2f s", small[i].what, small[i].seconds, large[i].seconds))
	}
	printTable(rows...)
}

const clusterSizes = "\t1 POOL, 1 REPLICA\t50 POOLS, 4 REPLICAS"

// BenchmarkCommands times what users type, on a small cluster and a large one.
func BenchmarkCommands(b *testing.B) {
	printTimings(strings.ToUpper(backendName)+clusterSizes, timeCommands(newLab(b), 1, 1), timeCommands(newLab(b), 50, 4))
}

func BenchmarkCommandsOnGKE(b *testing.B) {
	timeOnGKE := func(pools, replicas int) timings {
		l, _, _ := gkeLab(b)
		return timeCommands(l, pools, replicas)
	}
	printTimings("GKE"+clusterSizes, timeOnGKE(1, 1), timeOnGKE(50, 4))
}

// BenchmarkCommandsOnImages pushes to empty registries, so that each layer of the base is copied.
func BenchmarkCommandsOnImages(b *testing.B) {
	l, _ := kubernetesLab(b)
	tiny := imagetest.NewRegistry(b).Put("base:1", imagetest.Base("python", "linux/"+runtime.GOARCH))
	printTimings("IMAGES\tA BASE OF ONE FILE\tA BASE WITH DASK", timeImages(l, tiny), timeImages(l, labBaseImage))
}

func timeImages(l *lab, base string) (all timings) {
	empty := func() string { return imagetest.NewRegistry(l.t).Host + "/dask" }
	resource := func(repository string) string {
		return block(`resource "dask_image" "main"`, fmt.Sprintf("base = %q\nrepository = %q", base, repository))
	}
	moved, pushed, archive := resource(empty()), empty(), filepath.Join(l.t.TempDir(), "image.tar")
	daskctl := func(flag, value string) func() {
		return func() {
			l.expectDaskctl(0, "sha256:", "image", "--runtime-dir", packageDir(), "--base", base, flag, value)
		}
	}
	terraform := l.cli(resource(empty()))
	all.measure("create", terraform.apply)
	all.measure("plan", func() { terraform.exits(0, "plan -detailed-exitcode") })
	terraform.write(moved)
	all.measure("move to another registry", terraform.apply)
	all.measure("destroy", func() { terraform.exits(0, "destroy -auto-approve") })
	all.measure("daskctl image --repository", daskctl("--repository", pushed))
	all.measure("daskctl image --output", daskctl("--output", archive))
	return all
}

// timeCommands has some idle pools, each with an autoscaler, and for a part of the time one more with replicas.
func timeCommands(l *lab, pools, replicas int) (all timings) {
	measure := all.measure
	terraform, blocks := l.cli(), map[string]string{}
	write := func(name, block string) {
		blocks[name] = block
		terraform.write(blocks["cluster"], blocks["pools"], blocks["autoscalers"], blocks["cpu"], blocks["data"])
	}
	apply := func(what, name, block string) {
		write(name, block)
		measure(what, terraform.apply)
	}
	plan := func() { terraform.exits(0, "plan -detailed-exitcode") }
	daskctl := func(pattern string, args ...string) func() {
		return func() { l.expectDaskctl(0, pattern, args...) }
	}
	count := fmt.Sprintf("count = %d\n", pools)
	idle, scaled := count+"name = \"p${count.index}\"\n", count+"pool_id = dask_worker_pool.p[count.index].id"
	sized := fmt.Sprintf("replicas = %d\nmemory = \"512MiB\"\n", replicas)

	apply("create the cluster", "cluster", cluster(""))
	apply("create a pool with replicas", "cpu", pool("cpu", sized))
	apply("roll it", "cpu", pool("cpu", sized+`env = { A = "b" }`))
	apply("restart the head", "cluster", cluster(`env = { B = "c" }`))
	apply("create the idle pools", "pools", pool("p", idle))
	apply("create their autoscalers", "autoscalers", autoscaler("p", 0, 1, scaled))
	apply("update the idle pools", "pools", pool("p", idle+`drain_timeout = "5m"`))
	apply("update their autoscalers", "autoscalers", autoscaler("p", 0, 2, scaled))
	measure("plan", plan)
	write("data", allDataSources("cpu")+"data \"dask_worker_pool\" \"p\" {\n"+count+"id = dask_worker_pool.p[count.index].id\n}")
	measure("plan with every data source", plan)
	write("data", "")
	importer := l.cli(blocks["cluster"], blocks["cpu"])
	measure("import a pool", func() { importer.exits(0, "import dask_worker_pool.cpu "+l.poolID("cpu")) })

	measure("daskctl status", daskctl("autoscaled", "status", l.id()))
	measure("daskctl logs", daskctl("Registered to", "logs", l.poolID("cpu")))
	measure("daskctl run -- true", daskctl("^$", "run", l.id(), "--", "true"))
	measure("daskctl connect", func() { l.background("connect", l.id(), "--config", filepath.Join(l.t.TempDir(), "dask.yaml")) })
	measure("daskctl dashboard, to its first view", func() { l.awaitPage(l.dashboard()+"view", `"worker_list"`) })
	measure("daskctl scale", daskctl("is set to", "scale", l.poolID("cpu"), fmt.Sprint(replicas)))
	if _, overSSH := l.backend.(*batchBackend); overSSH {
		measure("daskctl login", daskctl("Logged in", "login", l.id()))
		measure("daskctl logout", daskctl("^$", "logout", l.id()))
	}

	apply("delete the pool with replicas", "cpu", "")
	apply("delete the autoscalers", "autoscalers", "")
	apply("delete the idle pools", "pools", "")
	measure("destroy the cluster", func() { terraform.exits(0, "destroy -auto-approve") })
	equal(l.t, "what destroy left", l.backend.Leftovers(), nil)
	return all
}
