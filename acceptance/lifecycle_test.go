//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestApplyReturnsWithTheWorkerThatEveryoneCountsAlike(t *testing.T) {
	l := newLab(t)
	counts := []string{"workers", "1", "threads", "1", "memory_bytes", "1000000000", "problems.#", "0"}
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1\ncores = 0.5"), allDataSources("cpu")).quietly().
		has("data.dask_cluster.main", counts...).has("data.dask_cluster.by_name", counts...).has("data.dask_worker_pool.cpu", counts...).
		has("data.dask_cluster.by_name", "id", l.id(), "running", "true", "pools.0.name", "cpu", "pools.0.ready_replicas", "1").
		has("data.dask_worker_pool.cpu", "desired_replicas", "1", "pending_replicas", "0", "ready_replicas", "1").
		has("data.dask_workers.all", "workers.#", "1", "workers.0.pool", "cpu", "workers.0.threads", "1", "workers.0.memory_limit_bytes", "1000000000").
		verify(resource.TestMatchResourceAttr("data.dask_workers.all", "workers.0.memory_used_bytes", loosely(`^\d{8,9}$`))).
		then(func() {
			c := l.client()
			c.expect(`[c.scheduler_info()[key] for key in ("n_workers", "total_threads", "total_memory")]`, "[1, 1, 1000000000]")
			c.expect("import dask.array as da\nint(da.arange(10**6, chunks=10**5).sum())", "499999500000")
			c.expect(`import dask.dataframe as dd
frame = dd.from_dict({"k": [i % 3 for i in range(300)], "v": list(range(300))}, npartitions=4)
frame.shuffle("k").groupby("k").v.sum().compute().sort_index().tolist()`, "[14850, 14950, 15050]")
			c.expect("warned", "[]")
		}))
}

func TestAClusterThatWillNeverHaveAWorkerSaysSoEverywhere(t *testing.T) {
	l := newLab(t)
	var c *client
	told := func(code string) func() {
		return func() {
			c.awaitWarning(code + ".*never have a worker")
			output, _ := l.daskctl("status", l.id())
			matches(t, "daskctl status", output, code+".*never have a worker")
		}
	}
	noPool := []string{cluster(""), `data "dask_cluster" "main" { id = dask_cluster.main.id }`}
	noSize := []string{cluster(""), pool("cpu", ""), allDataSources("cpu")}
	l.run(
		l.step(noPool...).quietly().has("data.dask_cluster.main", "workers", "0", "problems.0.code", "no_pools").then(func() {
			c = l.client()
			c.expect("time.sleep(1) or warned", "[]")
			c.do("future = c.submit(abs, -1)")
		}).then(told("no_pools")),
		l.step(noSize...).planWarns("no_pools").quietly().
			has("data.dask_worker_pool.cpu", "problems.0.code", "pool_size_zero").then(told("pool_size_zero")),
		l.step(noSize...).plansNothing().planWarns("pool_size_zero.*add a dask_autoscaler"),
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { c.expect("future.result()", "1") }),
	)
}

func TestThePlanShowsWhatAShapeMeansAndLibrariesKeepToIt(t *testing.T) {
	l := newLab(t)
	shape := l.step(cluster(""), pool("big", "replicas = 1\ncores = 28\nmemory = \"7GiB\""), pool("wide", "replicas = 1\ncores = 2\nprocesses = 1\nthreads = 1"))
	for attribute, value := range map[string]int64{"processes": 7, "threads": 4, "worker_memory_bytes": 1 << 30} {
		shape.ConfigPlanChecks.PreApply = append(shape.ConfigPlanChecks.PreApply,
			plancheck.ExpectKnownValue("dask_worker_pool.big", tfjsonpath.New(attribute), knownvalue.Int64Exact(value)))
	}
	l.run(shape.then(func() {
		equal(t, "the capacity", l.status().Pool("big").Capacity, spec.Capacity{Workers: 7, Threads: 28, MemoryBytes: 7 << 30})
		l.client().expect(`def caps(dask_worker):
    return [dask_worker.state.nthreads] + [os.environ[name + "_NUM_THREADS"] for name in ("OMP", "MKL", "OPENBLAS")]
sorted(set(map(tuple, c.run(caps).values())))`, `[[1, "2", "2", "2"], [4, "1", "1", "1"]]`)
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

func TestAPoolsSettingsLieOverItsClustersAndStayText(t *testing.T) {
	l := newLab(t)
	const hostile = "a b; $(touch x) `id` 'q' \"d\" \\ \n é"
	l.run(l.step(
		cluster(`env = { A = "cluster", B = "cluster", DROPPED = null }
config = { "distributed.scheduler.allowed-failures" = 5, "lab.x" = 1.5, "lab.y" = true, "distributed.nanny.environ.FROM_NANNY" = "n" }`),
		pool("cpu", fmt.Sprintf(`replicas = 1
env = { B = %q, OMP_NUM_THREADS = 3 }
config = { "lab.y" = jsonencode(["z"]) }
resources = { licence = 0.1 }`, hostile)),
	).then(func() {
		c := l.client()
		c.do("import dask")
		equal(t, "B", c.text(`c.submit(lambda: os.environ["B"]).result()`), hostile)
		c.expect(`c.submit(lambda: [os.environ.get(n) for n in ("A", "OMP_NUM_THREADS", "FROM_NANNY", "DROPPED")]).result()`, `["cluster", "3", "n", null]`)
		c.expect(`c.submit(lambda: dask.config.get("lab"), resources={"licence": 0.1}).result()`, `{"x": 1.5, "y": ["z"]}`)
		c.expect(`c.run_on_scheduler(lambda: [dask.config.get("distributed.scheduler.allowed-failures"), os.environ["B"]])`, `[5, "cluster"]`)
	}))
}

func TestRespellingAndLiveChangesRestartNothing(t *testing.T) {
	l := newLab(t)
	var before []string
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1\nmemory = \"1GiB\"")).then(func() { before = l.workers() }),
		l.step(cluster("env = {}\ncertificate_lifetime = \"1-00:00:00\""),
			pool("cpu", "replicas = 1\nmemory = \"1024 mi\"\nprocesses = 1\ndrain_timeout = \"00:01:30\"\nresources = {}")).
			plans("dask_cluster.main", "Update").plans("dask_worker_pool.cpu", "Update").quietly().
			then(func() {
				equal(t, "the workers", l.workers(), before)
				equal(t, "the warnings of plan", l.spy.warnings(planning), "")
			}),
	)
}

func TestAHeadRestartIsAnnouncedWaitsForIdleAndKeepsAllocations(t *testing.T) {
	l := newLab(t)
	var c *client
	var replicas []string
	workers := pool("cpu", "replicas = 2")
	l.run(
		l.step(cluster(""), workers).then(func() {
			c, replicas = l.client(), l.backend.Replicas(clusterName)
			c.do("future = c.submit(held, 7)\nuntil(runs)")
		}),
		l.step(cluster("env = { A = \"new\" }\ntimeouts = { update = \"6s\" }"), workers).fails("to be idle: it has 1 task.*nothing was changed"),
		l.step(cluster(`env = { A = "new" }`), workers, allDataSources("cpu")).
			after(func() { c.expect(`Event("go").set(); future.result()`, "7") }).
			plans("dask_cluster.main", "Update").planWarns("will restart").has("data.dask_cluster.main", "workers", "2").
			then(func() {
				equal(t, "the replicas", l.backend.Replicas(clusterName), replicas)
				equal(t, "incidents", l.status().Incidents, nil)
				// The same Client finds the new scheduler at the old address.
				c.expect(`until(lambda: c.status == "running") and list(c.run(lambda: os.environ["A"]).values())`, `["new", "new"]`)
			}),
	)
}

func TestAProviderUpgradeAloneRestartsNothing(t *testing.T) {
	l := newLab(t)
	var before []string
	workers := pool("cpu", "replicas = 1")
	l.providerVersion = "1.0.0"
	l.run(
		l.step(cluster(""), workers).then(func() { before = l.workers() }),
		l.step(cluster(`certificate_lifetime = "1h"`), workers).after(func() { l.providerVersion = "2.0.0" }).
			has("dask_cluster.main", "runtime_version", "1.0.0").then(func() { equal(t, "the workers", l.workers(), before) }),
		l.step(cluster(`runtime_version = "3.0.0"`), workers).fails(`This provider carries "2.0.0"`),
		l.step(cluster("runtime_version = \"1.0.0\"\nenv = { A = 1 }"), workers).has("dask_cluster.main", "runtime_version", "1.0.0"),
		l.step(cluster("env = { A = 2 }"), workers).has("dask_cluster.main", "runtime_version", "2.0.0").then(func() {
			equal(t, "replicas started for the new runtime", len(l.decisions("cpu", "start")), 1)
			drains := 1
			if backendName == "yarn" {
				drains = 0 // the old one ends with its application
			}
			equal(t, "replicas drained for the new runtime", len(l.decisions("cpu", "drain")), drains)
		}),
	)
}

func TestImportByIDAndByIdentity(t *testing.T) {
	l := newLab(t)
	steps := []*step{l.step(cluster(`env = { A = "b" }`), pool("cpu", `memory = "1.5 gb"`), autoscaler("cpu", 0, 3, ""))}
	for _, address := range []string{"dask_cluster.main", "dask_worker_pool.cpu", "dask_autoscaler.cpu"} {
		steps = append(steps,
			&step{TestStep: resource.TestStep{ResourceName: address, ImportState: true, ImportStateVerify: true}},
			&step{TestStep: resource.TestStep{ResourceName: address, ImportState: true, ImportStateKind: resource.ImportBlockWithResourceIdentity}},
		)
	}
	for id, message := range map[string]string{
		l.poolID("cpu"):                    "needs the id of a dask cluster",
		"local:///elsewhere/clusters/lab":  "but the provider is set to",
		l.backend.URL() + "/clusters/nope": "Cannot import non-existent remote object",
	} {
		steps = append(steps, &step{TestStep: resource.TestStep{
			ResourceName: "dask_cluster.main", ImportState: true, ImportStateId: id, ExpectError: loosely(message),
		}})
	}
	l.run(steps...)
}

func TestImportWithGeneratedConfigurationPlansNothing(t *testing.T) {
	l := newLab(t)
	owner := l.cli(
		cluster(`config = { "distributed.scheduler.allowed-failures" = 5 }`),
		pool("fixed", "replicas = 1\ncores = 0.1\nresources = { licence = 0.3 }\nexclusive = true"),
		pool("cpu", "cores = 6\nmemory = \"1.5 gb\"\nenv = { A = \"b\" }"), autoscaler("cpu", 0, 3, ""),
	)
	owner.apply()
	before := l.workers()

	var imports []string
	for address, id := range map[string]string{
		"dask_cluster.a": l.id(), "dask_worker_pool.b": l.poolID("fixed"), "dask_worker_pool.c": l.poolID("cpu"),
		"dask_autoscaler.d": l.cluster.ID().PoolID("cpu").AutoscalerID().String(),
	} {
		imports = append(imports, fmt.Sprintf("import {\nto = %s\nid = %q\n}", address, id))
	}
	heir := l.cli(imports...)
	matches(t, "the plan", heir.exits(0, "plan -generate-config-out=generated.tf"), "4 to import, 0 to add, 0 to change, 0 to destroy")
	matches(t, "the configuration", string(must(os.ReadFile(filepath.Join(heir.dir, "generated.tf")))), `memory\s+= "1.5 gb"`)
	heir.apply()
	heir.exits(0, "plan -detailed-exitcode")
	equal(t, "the workers", l.workers(), before)
	// Generated configuration has no references, so Terraform destroys it in any order.
	heir.destroy()
}

func TestValuesThatOnlyApplyKnowsPlanWithoutABackend(t *testing.T) {
	l, b := localLab(t)
	late := l.step(cluster(""), pool("cpu", "replicas = 1\ncores = terraform_data.late.output.cores\nmemory = terraform_data.late.output.memory")).
		has("dask_cluster.main", "id", l.id()).has("dask_worker_pool.cpu", "processes", "2", "worker_memory_bytes", "500000000")
	late.Config = fmt.Sprintf(`
resource "terraform_data" "late" { input = { dir = %q, cores = 2, memory = "1GB" } }
`, b.stateDir) + localPreamble("terraform_data.late.output.dir") + late.Config[len(l.config()):]
	late.ConfigPlanChecks.PreApply = []plancheck.PlanCheck{plancheck.ExpectUnknownValue("dask_worker_pool.cpu", tfjsonpath.New("threads"))}

	moved := l.step().fails("is in local:.*but the provider is set to")
	moved.Config = localPreamble(strconv.Quote(t.TempDir())) + cluster("")
	l.run(late, moved, l.step(cluster("")))
}
